"""All nodes in this process, as one block running the same code as a node does."""

import os
from collections.abc import Sequence

from sparsemesh.data.description import TableDescription, describe_table
from sparsemesh.data.schema import Schema, apply_schema
from sparsemesh.data.shard import Shard
from sparsemesh.data.sources import Source, load_source
from sparsemesh.fitting.job import Job
from sparsemesh.protocol.inline_transport import InlineTransport
from sparsemesh.protocol.masking import MaskKeys
from sparsemesh.protocol.traffic import count_bytes
from sparsemesh.runtime.interface import Progress, RunCallbacks, RuntimeResult
from sparsemesh.runtime.plan import Plan
from sparsemesh.runtime.timeline import Timeline
from sparsemesh.topology.graph import Graph


def load_shards(
    plan: Plan, sources: Sequence[Source]
) -> tuple[list[Shard], Schema, dict[str, TableDescription]]:
    tables = [load_source(source, plan.settings, node) for node, source in enumerate(sources)]
    descriptions = dict(zip(plan.ids, map(describe_table, tables), strict=True))
    schema = plan.build_schema(descriptions)
    return [apply_schema(table, schema) for table in tables], schema, descriptions


def create_inline_timeline(
    plan: Plan, shards: Sequence[Shard], subgraph: Graph | None = None
) -> Timeline:
    block_plan = plan.build_block_plan(None, subgraph)
    nodes = block_plan.links.nodes.tolist()
    timeline = Timeline(block_plan, [shards[node] for node in nodes], InlineTransport())
    if plan.settings.secure_aggregation and subgraph is None:
        timeline.mask_keys = MaskKeys(nodes)
    return timeline


def run_inline(
    plan: Plan, sources: Sequence[Source], callbacks: RunCallbacks, start_round: int
) -> RuntimeResult:
    shards, schema, tables = load_shards(plan, sources)
    timeline = create_inline_timeline(plan, shards)
    pids = dict.fromkeys(plan.ids, os.getpid())

    def get_progress(job: Job) -> Progress:
        network, byte_count = job.network, count_bytes(timeline.traffic)
        lost = int(plan.faults.is_crashed(plan.graph.nodes, network.round).sum())
        return Progress(network.phase, network.round, timeline.history.residual, byte_count, lost)

    timeline.observer = lambda job: callbacks.on_progress(lambda: get_progress(job))
    callbacks.on_start(pids)
    components, failure = timeline.run_to_end(start_round)
    histories = [timeline.history.samples]
    return RuntimeResult(
        schema, tables, components, timeline.traffic, histories, pids, failure=failure
    )
