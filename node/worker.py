"""A worker process under `--workers`: one block of nodes, and a pipe to the launcher."""

from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import NamedTuple

from sparsemesh.arrays import Ints
from sparsemesh.config import Settings
from sparsemesh.data.description import TableDescription, describe_table
from sparsemesh.data.schema import Schema, apply_schema
from sparsemesh.data.sources import Source, load_source
from sparsemesh.errors import InputError
from sparsemesh.node.control_messages import Failure, PeerEndpoint
from sparsemesh.node.mesh import Mesh
from sparsemesh.node.sockets import create_context
from sparsemesh.node.worker_transport import WorkerTransport
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.protocol.traffic import TrafficLog
from sparsemesh.runtime.block_plan import BlockPlan
from sparsemesh.runtime.component_result import ComponentResult
from sparsemesh.runtime.history import HistorySample
from sparsemesh.runtime.timeline import Timeline


class WorkerConfig(NamedTuple):
    index: int  # type: ignore[assignment]
    addresses: list[str]  # this and the next have an entry for each worker
    first_nodes: Ints
    plan: BlockPlan
    sources: Sequence[Source]
    start_round: int


class WorkerReport(NamedTuple):
    components: list[ComponentResult]
    traffic: TrafficLog
    history: list[HistorySample]
    failure: str | None


WorkerMessage = list[TableDescription] | WorkerReport | Failure


def run_worker(config: WorkerConfig, connection: Connection) -> None:
    """Send the tables' descriptions, receive the schema, and send a report. SIGINT interrupts."""

    def send_message(message: WorkerMessage) -> None:
        connection.send_bytes(encode_record(message, WorkerMessage))

    timeline = None
    try:
        settings, nodes = Settings(**config.plan.options), config.plan.links.nodes.tolist()
        mesh = Mesh(create_context(len(config.addresses)), config.addresses[config.index], None, "")
        tables = [
            load_source(x, settings, node) for x, node in zip(config.sources, nodes, strict=True)
        ]
        send_message(list(map(describe_table, tables)))
        schema = decode_record(Schema, connection.recv_bytes())
        endpoints: dict[int, PeerEndpoint | None] = {
            index: PeerEndpoint(address, 0, None)
            for index, address in enumerate(config.addresses)
            if index != config.index
        }
        mesh.join_run(config.index, endpoints, 0, settings.stall_timeout)
        shards = [apply_schema(table, schema) for table in tables]
        timeline = Timeline(config.plan, shards, WorkerTransport(mesh, config.first_nodes))
        components, failure = timeline.run_to_end(config.start_round)
        send_message(WorkerReport(components, timeline.traffic, timeline.history.samples, failure))
    except Exception as error:
        cause = error if timeline or isinstance(error, InputError) else repr(error)
        send_message(Failure(str(cause), isinstance(error, InputError)))
    connection.recv_bytes()  # its last frames must be delivered before the launcher ends it
