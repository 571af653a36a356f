import numpy as np
import pytest
from scipy import fft, sparse
from support import fit_reference_lasso

import sparsemesh
from sparsemesh.config import Settings
from sparsemesh.data.basis import DctBasis
from sparsemesh.data.generate import generate_shard
from sparsemesh.data.shard import Shard
from sparsemesh.errors import InputError
from sparsemesh.results.metrics import compute_direction_error


def run_with_dct(**options):
    return sparsemesh.run(**{"runtime": "inline", "basis": "dct"} | options)


@pytest.fixture
def cosine_data():
    rng = np.random.default_rng(0)
    signal = fft.idct(np.eye(48)[[1, 4, 9]].sum(axis=0), norm="ortho")
    X = rng.standard_normal((800, 48)) + 0.3
    return X, np.sign(X @ signal + 0.5 + 0.5 * rng.standard_normal(800)), signal


@pytest.mark.parametrize("length", [1, 2, 7, 64, 201])
def test_the_transform_is_the_orthonormal_dct(length):
    rows = np.random.default_rng(length).standard_normal((2, 3, length))
    assert DctBasis().to_weights(rows) == pytest.approx(fft.dct(rows, norm="ortho"), abs=1e-12)
    assert DctBasis().to_signal(rows) == pytest.approx(fft.idct(rows, norm="ortho"), abs=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["admm", "tree", "pooled"])
def test_fit_equals_lasso_on_dct_features_in_data_units(cosine_data, method, form):
    X, y, _ = cosine_data
    result = run_with_dct(X=form(X), y=y, nodes=4, lam=0.05, method=method, polish=True)
    weights, intercept = fit_reference_lasso(fft.dct(X, norm="ortho"), y, 0.05, True, True)
    assert result.consensus == pytest.approx(fft.idct(weights, norm="ortho"), abs=1e-8)
    assert result.intercept == pytest.approx(intercept, abs=1e-8)


def test_the_refit_finds_the_frequencies(cosine_data):
    X, y, signal = cosine_data
    result = run_with_dct(X=X, y=y, nodes=4)
    spectrum = fft.dct(result.consensus, norm="ortho")
    assert np.flatnonzero(np.abs(spectrum) > 1e-12).tolist() == [1, 4, 9]
    assert compute_direction_error(result.coef, signal) < 0.08
    assert result.consensus_intercept / spectrum.max() == pytest.approx(0.5, abs=0.1)


def test_trace_and_local_init_are_in_data_units(cosine_data):
    X, y, signal = cosine_data
    options = {"method": "linearized-admm", "lam": 0.05, "init": "local", "trace": True}
    result = run_with_dct(X=X, y=y, nodes=4, **options)
    assert compute_direction_error(result.trace[result.phases["setup"]["rounds"]], signal) < 0.5
    assert result.trace[-2] == pytest.approx(result.coef, abs=1e-4)


def test_nodes_resume_from_their_estimates_after_a_crash(cosine_data):
    X, y, _ = cosine_data
    options = {"method": "linearized-admm", "lam": 0.05, "topology": "complete", "trace": True}
    result = run_with_dct(X=X, y=y, nodes=4, crash="3@30", **options)
    step_norms = np.linalg.norm(np.diff(result.trace[25:45], axis=0), axis=-1)
    assert result.lost == ["3"]
    assert step_norms.max() < 0.3 * np.linalg.norm(result.consensus)


def test_large_sparse_matrix_is_rejected_before_it_is_made_dense():
    with pytest.raises(InputError, match="--basis would"):
        DctBasis().transform_shard(Shard(sparse.csr_array((10**4, 10**5)), np.ones(10**4)))


@pytest.mark.slow
def test_dct_basis_reduces_error_on_real_eeg(shared_data):
    microvolts = np.load(shared_data / "eeg" / "uci_eeg_20x5x64x256.npz")["microvolts"]
    errors = []
    for seed, samples in enumerate(microvolts[:, :2, :, :40].mean(axis=2).reshape(-1, 40)):
        signal = samples / np.linalg.norm(samples)
        options = Settings(rows=300, features=40, correlation=0.3, flip=0.1, seed=seed)
        data = [generate_shard(options, node, signal) for node in range(15)]
        fits = [
            run_with_dct(data=data, method="tree", intercept=False, standardize=False, **choice)
            for choice in ({"basis": "identity", "refit": "none"}, {"basis": "identity"}, {})
        ]
        errors.append([compute_direction_error(fit.coef, signal) for fit in fits])
    plain, default, cosines = np.mean(errors, axis=0)
    assert default <= 1.05 * plain
    assert cosines <= default / 1.3
