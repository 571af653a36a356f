"""A node is given its own links and a few constants, never the graph."""

import pytest

from sparsemesh.protocol.records import encode_record
from sparsemesh.runtime.prepare import prepare_run


def build_ring_plan(node_count, **options):
    plan = prepare_run({"topology": "ring", "nodes": node_count} | options).plan
    return plan.build_block_plan(5)


@pytest.mark.parametrize(
    "options", [{}, {"graph_knowledge": "neighbors"}, {"method": "nids", "latency": 5}], ids=str
)
def test_a_nodes_plan_does_not_grow_with_the_graph(options):
    small, large = (build_ring_plan(node_count, **options) for node_count in (10, 1000))
    assert (large.ids, large.links.neighbors.tolist()) == (["5"], [4, 6])
    assert large.emulated_graph is None
    # Larger counts and link numbers take a few more bytes each.
    assert len(encode_record(large)) <= len(encode_record(small)) + 20


def test_only_spectral_knowledge_gives_constants():
    assert build_ring_plan(10).constants.node_count == 10
    assert build_ring_plan(10, graph_knowledge="neighbors").constants is None
