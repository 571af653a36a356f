"""Masked sums equal plain ones, hide each part, and never overflow silently."""

from typing import NamedTuple

import networkx as nx
import numpy as np
import pytest
from inline_networks import create_network

import sparsemesh
from sparsemesh.errors import RunError
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.protocol.decision_log import DecisionLog
from sparsemesh.protocol.fixed_point import merge_packed, pack_sums, unpack_sums
from sparsemesh.protocol.masking import MaskKeys, PairwiseMasker, list_partners
from sparsemesh.protocol.spanning_tree import Reduction


class Sums(NamedTuple):
    count: int
    wide: np.ndarray
    bounded: np.ndarray
    max_value: float


BOUNDS = None, None, 1000.0, None


def create_sums(rng):
    wide = rng.normal(size=4) * [1e-18, 1, 1e9, 1e30]
    return Sums(int(rng.integers(-9, 9)), wide, rng.normal(size=50), float(rng.normal()))


def create_aggregator(node_count, missing_key=None):
    network, keys = create_network(nx.path_graph(node_count)), MaskKeys(range(node_count))
    keys.known_public_keys.pop(missing_key, None)
    masker = PairwiseMasker(keys.derive_streams(range(node_count)))
    return Aggregator(network, DecisionLog(), masker)


def sum_parts(aggregator, parts):
    return aggregator.all_reduce(
        "setup", parts.__getitem__, lambda x: x, Sums, get_bounds=lambda: BOUNDS
    )


@pytest.mark.parametrize("node_count", [2, 3, 13, 30])
def test_masks_cancel_in_the_total(node_count):
    rng = np.random.default_rng(node_count)
    parts = [create_sums(rng) for _ in range(node_count)]
    total = sum_parts(create_aggregator(node_count), parts)
    counts, wide, bounded, values = zip(*parts, strict=True)
    assert (total.count, total.max_value) == (sum(counts), max(values))
    np.testing.assert_allclose(total.wide, np.sum(wide, axis=0), rtol=1e-12)
    np.testing.assert_allclose(total.bounded, np.sum(bounded, axis=0), rtol=0, atol=1e-13)


def test_equal_parts_are_sent_as_unrelated_bits_each_time(monkeypatch):
    messages, encode_subtotal = [], Reduction.encode_subtotal

    def record_message(self, node):
        messages.append(encode_subtotal(self, node))
        return messages[-1]

    monkeypatch.setattr(Reduction, "encode_subtotal", record_message)
    aggregator, parts = create_aggregator(3), [Sums(0, np.zeros(4), np.zeros(50), 0.0)] * 3
    for _ in range(2):
        sum_parts(aggregator, parts)
    bits = np.array([np.unpackbits(np.frombuffer(each[:500], np.uint8)) for each in messages])
    disagreement = (bits[:, None] != bits).mean(axis=2)[np.triu_indices(4, 1)]
    assert np.abs(disagreement - 0.5).max() < 0.07


def test_a_missing_key_makes_the_total_unreadable():
    parts = [create_sums(np.random.default_rng(0))] * 4
    with pytest.raises(RunError, match="fixed-point range"):
        sum_parts(create_aggregator(4, missing_key=2), parts)


def test_partners_are_mutual():
    members = [1, 4, 5, *range(10, 40)]
    partners = {node: list_partners(node, members) for node in members}
    assert all(len(others) == 12 for others in partners.values())
    assert all(node in partners[other] for node in members for other in partners[node])


@pytest.mark.parametrize("index", [0, 17, 49])
@pytest.mark.parametrize("value", [1500.0, -1500.0, 1e6, np.nan])
def test_overflow_in_a_part_or_in_the_total_is_an_error(index, value):
    part = Sums(0, np.zeros(4), np.where(np.arange(50) == index, value, 0), 0.0)
    with pytest.raises(RunError, match="fixed-point range"):
        unpack_sums(merge_packed(*[pack_sums(part, BOUNDS)] * 2), part, BOUNDS)


def assert_masking_is_cheap_and_exact(**options):
    plain, masked = (
        sparsemesh.run(runtime="inline", secure_aggregation=x, **options) for x in (False, True)
    )
    assert masked.status == plain.status
    assert np.linalg.norm(masked.coef - plain.coef) <= 1e-5 * np.linalg.norm(plain.coef)
    assert masked.rounds <= 1.2 * plain.rounds
    assert masked.bytes <= 2 * plain.bytes


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lam": 0.03},
        {"lam": "cv"},
        {"method": "tree"},
        {"method": "amp"},
        {"method": "nids"},
        {"penalty": "slope"},
        {"objective": "logistic", "lam": 0.02},
        {"graph_knowledge": "neighbors"},
        {"loss": 0.1},
        {"crash": ["7@10-20"], "on_loss": "retry"},
    ],
    ids=str,
)
def test_masked_runs_equal_plain_ones(options):
    assert_masking_is_cheap_and_exact(**options)


@pytest.mark.parametrize("method", ["admm", "tree"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("feature_count", [12, 80])
def test_masked_runs_are_exact_at_any_scale(method, standardize, feature_count):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(1200, feature_count))
    y = np.sign(Z[:, 0] - Z[:, 5] + Z[:, -1] + 0.5 * rng.normal(size=1200))
    X = (Z + 3) * np.logspace(-6, 9, feature_count)
    data = [(X[node::6], y[node::6]) for node in range(6)]
    assert_masking_is_cheap_and_exact(data=data, method=method, standardize=standardize)


def test_a_column_beyond_the_range_is_refused():
    X = np.random.default_rng(0).normal(size=(90, 2)) * [1, 1e20]
    data = [(rows, np.sign(rows[:, 0])) for rows in np.split(X, 3)]
    with pytest.raises(sparsemesh.InputError, match="magnitude between"):
        sparsemesh.run(runtime="inline", data=data, secure_aggregation=True)


def test_processes_and_inline_agree():
    options = {"nodes": 15, "features": 30, "secure_aggregation": True}
    inline, processes = (sparsemesh.run(runtime=x, **options) for x in ("inline", "processes"))
    np.testing.assert_allclose(processes.coef, inline.coef, rtol=0, atol=1e-12)
    assert processes.phases == inline.phases
