"""The default estimates are the nodes' own iterates, and `solved_by` says when they are not."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from support import TOL, compute_distance, compute_pooled_distance

import sparsemesh
from sparsemesh.methods.admm import Admm
from sparsemesh.protocol.network import Network

SMALL_OPTIONS = {"nodes": 5, "features": 20, "sparsity": 3}


def run_inline(**options):
    return sparsemesh.run(**options, runtime="inline")


@pytest.mark.parametrize("options", [{}, {"refit": "none"}, {"lam": 0.04}], ids=str)
def test_iterates_cannot_converge_without_admms_update(monkeypatch, options):
    assert run_inline(**options).solved_by == "iterates"
    monkeypatch.setattr(Admm, "receive", lambda self, inbox: None)
    result = run_inline(**options, max_rounds=150)
    assert (result.status, result.solved_by) != ("converged", "iterates")
    assert run_inline(**options, max_rounds=150, polish=False).status == "max_rounds"


@pytest.mark.parametrize("seed", range(3))
def test_default_estimates_differ_but_are_within_tolerance(seed):
    result = run_inline(seed=seed)
    assert (result.status, result.solved_by) == ("converged", "iterates")
    assert len(np.unique(result.coef, axis=0)) == len(result.coef)
    assert max(compute_distance(result.coef, coef) for coef in result.coef) <= 2 * TOL


@pytest.mark.parametrize("tolerance", [1e-2, 1e-5, 1e-8])
@pytest.mark.parametrize("lam", [0.04, "bic"])
def test_every_iterate_is_within_tol_of_the_pooled_lasso(lam, tolerance):
    result = run_inline(lam=lam, refit="none", tol=tolerance, topology="ring", nodes=8, seed=1)
    assert (result.status, result.solved_by) == ("converged", "iterates")
    assert 0 < compute_pooled_distance(result) <= tolerance


@pytest.mark.parametrize("lam", [0.04, "bic"])
@pytest.mark.parametrize("options", [{"polish": True}, {"method": "tree"}], ids=str)
def test_the_exact_step_is_reported(options, lam):
    result = run_inline(**SMALL_OPTIONS | options, lam=lam)
    assert (result.status, result.solved_by) == ("converged", "aggregation")
    assert (result.coef == result.coef[0]).all()


def test_an_ill_conditioned_table_takes_the_exact_step_only_by_default():
    X, y = load_breast_cancer(return_X_y=True)
    default, iterated = (run_inline(X=X, y=y, nodes=8, polish=polish) for polish in (None, False))
    assert (default.status, default.solved_by) == ("converged", "aggregation")
    assert (iterated.status, iterated.solved_by) == ("converged", "iterates")
    assert iterated.rounds > 3 * default.rounds


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nodes": 1},
        {"nodes": 2, "rows": 20},
        {"lam": "cv"},
        {"fdr": 0.1},
        {"penalty": "slope"},
        {"correlation": 0.9},
        {"flip": 0.4},
        {"flip": 0.5},
        {"crash": "1@9"},
    ],
    ids=str,
)
def test_no_polish_aggregates_only_an_empty_model(options):
    for seed in range(2):
        result = run_inline(**SMALL_OPTIONS | options, polish=False, seed=seed)
        assert result.parts[0]["status"] == "converged"
        assert result.solved_by == "iterates" or not result.coef.any()


def test_every_round_after_setup_carries_iterates(monkeypatch):
    exchange_arrays, attachment_counts = Network.exchange_arrays, []

    def count_attachments(network, *arguments):
        attachment_counts.append(len(network.outbox))
        return exchange_arrays(network, *arguments)

    monkeypatch.setattr(Network, "exchange_arrays", count_attachments)
    result = run_inline()
    phases, iteration_count = result.phases, len(attachment_counts)
    assert iteration_count == result.rounds - phases["setup"]["rounds"]
    assert iteration_count == phases["solve"]["rounds"] + phases["refit"]["rounds"]
    assert result.messages - phases["setup"]["messages"] == 2 * len(result.edges) * iteration_count
    assert np.count_nonzero(attachment_counts) > iteration_count / 4
    for phase in ("select", "stop"):
        assert phases[phase]["rounds"] == phases[phase]["messages"] == 0 < phases[phase]["bytes"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": 0.2, "on_loss": "skip"},
        {"loss": 0.2, "tau": "cv", "lam": "cv"},
        {"graph_knowledge": "neighbors", "crash": "1@20:40"},
    ],
    ids=str,
)
def test_phases_add_up_to_the_totals(options):
    result = run_inline(**SMALL_OPTIONS | options)
    for name in ("rounds", "messages", "bytes"):
        counts = [phase[name] for phase in result.phases.values()]
        assert min(counts) >= 0
        assert sum(counts) == getattr(result, name)
