"""Thresholds, quantizers, node offsets and image bases."""

import numpy as np
import pandas as pd
import pytest
import pywt
from scipy import fft
from support import TOL, compute_distance, fit_reference_lasso, generate_pooled_rows, run_cli

import sparsemesh
from sparsemesh.report import write_report


def run_inline(**options):
    return sparsemesh.run(runtime="inline", **options)


@pytest.mark.parametrize("suffix", ["csv", "npz"])
def test_known_thresholds_give_the_amplitude(suffix):
    flags = f"shards --nodes 4 --rows 3000 --features 12 --sparsity 4 --dither 2 --format {suffix}"
    assert run_cli("generate", *flags.split()).returncode == 0
    result = run_inline(data="shards", threshold_column="threshold", out="out")
    assert np.linalg.norm(result.consensus) == pytest.approx(2, rel=0.03)
    assert len(result.features) == 12
    process = run_cli("predict", "out", f"shards/0.{suffix}")
    rows = pd.read_csv("shards/0.csv") if suffix == "csv" else np.load("shards/0.npz")
    labels = [int(line.split(",")[1]) for line in process.stdout.split()[1:]]
    assert np.mean(labels == rows["y"]) > 0.8


def test_constant_thresholds_give_a_warning():
    X = np.random.default_rng(0).standard_normal((200, 3))
    frame = pd.DataFrame(X, columns=list("abc")).assign(level=0.5, y=np.sign(X[:, 0] - 0.5))
    result = run_inline(data=frame, nodes=2, threshold_column="level")
    assert "unknown_amplitude" in [warning["code"] for warning in result.warnings]


@pytest.mark.parametrize("method", ["admm", "tree"])
def test_node_intercepts_equal_free_dummy_columns(method):
    result = run_inline(nodes=4, offset=2, node_intercepts=True, lam=0.04, method=method)
    X, y = generate_pooled_rows(result)
    dummies = np.repeat(np.eye(4), 100, axis=0)
    residual_maker = np.eye(400) - dummies @ np.linalg.pinv(dummies)
    expected, _ = fit_reference_lasso(residual_maker @ X, residual_maker @ y, 0.04)
    assert compute_distance(result.coef, expected) <= 10 * TOL
    assert result.intercept == pytest.approx(np.linalg.pinv(dummies) @ (y - X @ expected), abs=1e-4)


def test_logistic_node_intercepts_equal_free_dummy_columns():
    options = {"objective": "logistic", "lam": 0.02, "nodes": 4}
    result = run_inline(**options, features=15, offset=1, node_intercepts=True)
    X, y = generate_pooled_rows(result)
    options |= {"X": np.c_[X, np.repeat(np.eye(4), 100, axis=0)], "y": y, "standardize": False}
    expected = run_inline(**options, intercept=False, penalty_weights=[1] * 15 + [0] * 4).consensus
    assert np.r_[result.consensus, result.intercept] == pytest.approx(expected, abs=1e-4)


def test_node_intercepts_remove_the_error_of_offsets():
    errors = [run_inline(offset=3, node_intercepts=x).score["error"] for x in (False, True)]
    assert errors[1] < 0.1 < errors[0]


@pytest.mark.parametrize("bits", [2, 4])
def test_more_bits_do_better_than_signs_among_reversed_sensors(bits):
    result = run_inline(bits=bits, reversed=0.2)
    assert (result.status, result.solved_by) == ("converged", "iterates")
    assert result.score["error"] < run_inline(reversed=0.2).score["error"]
    assert [node["id"] for node in result.nodes if node["flip_rate"] > 0.5] == [
        "4",
        "9",
        "14",
        "19",
    ]


@pytest.mark.parametrize("options", [{"bits": 2}, {"offset": 2, "node_intercepts": True}])
@pytest.mark.parametrize(
    "network", [{"runtime": "processes"}, {"secure_aggregation": True}, {"churn": "0.01:3"}]
)
def test_sensing_refits_do_not_depend_on_the_network(options, network):
    options = options | {"nodes": 6, "features": 20, "runtime": "inline"}
    expected, result = sparsemesh.run(**options), sparsemesh.run(**options | network)
    assert result.details["refit"]
    assert compute_distance(result.coef, expected.consensus) < 1e-3


def transform_haar(image):
    return pywt.coeffs_to_array(pywt.wavedec2(image, "haar", "periodization", 3))[0]


@pytest.mark.parametrize(("basis", "transform"), [("dct2", fft.dctn), ("wavelet", transform_haar)])
@pytest.mark.slow_cases
def test_an_image_is_recovered_in_its_basis(basis, transform):
    result = run_inline(basis=basis, signal_shape="8x16", out="out")
    for image in (result.truth, result.consensus):
        assert (abs(transform(image.reshape(8, 16))) > 1e-9).sum() == 10
    assert result.score["error"] < 0.1
    assert "The image is sparse" in write_report("out").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"basis": "dct2"}, "needs --signal-shape"),
        ({"basis": "dct2", "signal_shape": "3x4", "features": 20}, "does not match"),
        ({"basis": "wavelet", "features": 21}, "even sides"),
        ({"basis": "wavelet", "wavelet": "bior2.2"}, "orthogonal"),
        ({"threshold_column": "level"}, "--dither"),
    ],
)
def test_unsuitable_options_are_refused(options, cause):
    with pytest.raises(sparsemesh.InputError, match=cause):
        run_inline(**options)
