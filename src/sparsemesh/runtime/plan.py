"""What the launcher knows before a run: the settings and the whole graph. It holds no data."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sparsemesh import __version__
from sparsemesh.arrays import Bools
from sparsemesh.config import Settings
from sparsemesh.data.description import TableDescription
from sparsemesh.data.schema import Schema, build_schema
from sparsemesh.data.transform import make_basis
from sparsemesh.errors import RunWarning
from sparsemesh.fitting.model import check_feature_count
from sparsemesh.fitting.registry import load_solver
from sparsemesh.methods import Method
from sparsemesh.protocol.messages import encode
from sparsemesh.protocol.neighborhood import is_dense_graph
from sparsemesh.runtime.block_plan import (
    Block,
    BlockPlan,
    DirectedRouting,
    EmulatedGraph,
    build_constants,
    build_link_table,
)
from sparsemesh.topology.faults import FaultSchedule, parse_node_list
from sparsemesh.topology.graph import Graph
from sparsemesh.topology.link_conditions import LinkConditions, build_link_conditions
from sparsemesh.topology.spec import GraphSpec
from sparsemesh.topology.timing import TimingModel, build_timing_model


@dataclass(frozen=True)
class Plan:
    settings: Settings
    ids: list[str]
    graph: Graph
    # From a graph file: each edge's attributes, in the order of `graph.edges`, if any has some.
    edge_attributes: list[dict[str, str]]
    positions: list[list[float]] | None
    graph_warnings: Sequence[RunWarning] = ()

    @classmethod
    def from_graph_spec(cls, settings: Settings, spec: GraphSpec) -> "Plan":
        graph = Graph.from_edges(len(spec.ids), spec.edges)
        return cls(settings, spec.ids, graph, spec.edge_attributes, spec.positions, spec.warnings)

    @cached_property
    def job_id(self) -> str:
        """A digest of the version, the graph, and all options but where the result is stored."""
        options = vars(self.settings) | {"out": None, "overwrite": False}
        job = __version__, repr(options), self.ids, self.graph.edges, self.edge_attributes
        return hashlib.sha256(encode(job)).hexdigest()[:16]

    @cached_property
    def faults(self) -> FaultSchedule:
        return FaultSchedule(self.settings, self.graph, self.ids, self.conditions)

    @cached_property
    def conditions(self) -> LinkConditions:
        return build_link_conditions(
            self.settings, self.graph, self.edge_attributes, self.positions
        )

    @cached_property
    def timing(self) -> TimingModel | None:
        return build_timing_model(self.settings, self.graph, self.ids, self.edge_attributes)

    @cached_property
    def on_loss(self) -> str:
        """`auto` resolved. On a dense graph, state for each link is worth it only for restarts."""
        settings, faults = self.settings, self.faults
        if settings.schedule == "asynchronous":
            return "skip"
        if settings.on_loss != "auto":
            return settings.on_loss
        skips = settings.method == "admm" and faults.has_message_loss
        skips &= (bool(settings.mtu) or not self._is_dense) and self.conditions.is_usable is None
        return "skip" if skips or faults.has_restarts or self.can_rejoin else "retry"

    @cached_property
    def can_rejoin(self) -> bool:
        """A new process must be able to start the same job, from its plan alone."""
        settings = self.settings
        is_planned = settings.graph_knowledge == "spectral" and not self._emulated_graph
        is_requested = settings.restart and settings.tol > 0 and len(self.ids) > 1
        return is_requested and settings.survives_restarts and is_planned and not self._is_dense

    def build_schema(self, tables: dict[str, TableDescription]) -> Schema:
        """The columns and labels that all nodes share, from their descriptions."""
        schema = build_schema(tables)
        check_feature_count(self.settings, schema.feature_count)
        make_basis(self.settings, schema.feature_count)  # a wavelet may not fit
        return schema if self.settings.code_labels else schema._replace(labels=None)

    def build_block_plan(self, node: Block, subgraph: Graph | None = None) -> BlockPlan:
        """Return the plan of a block; `subgraph` restricts the run to a component."""
        graph, constants, timing = subgraph or self.graph, None, None
        links = build_link_table(graph, node)
        if self.settings.graph_knowledge == "spectral":
            constants = build_constants(graph, node, *self._spectral_needs)
            if self._routing:
                constants = self._routing.redirect_constants(constants, node)
        if self.timing:
            timing = self.timing.select_block(links.nodes, links.ids)
        ids = [self.ids[number] for number in links.nodes.tolist()]
        options = vars(self.settings) | {"on_loss": self.on_loss}
        return BlockPlan(
            options,
            ids,
            links,
            constants,
            timing,
            len(self.ids),
            self._emulated_graph,
            self.can_rejoin,
            None if self.is_false is None else self.is_false[links.nodes],
        )

    @cached_property
    def is_false(self) -> Bools | None:
        """By node, whether it sends false iterates."""
        text = self.settings.false_nodes
        return parse_node_list(text, self.ids, f"--false-nodes {text}") if text else None

    @cached_property
    def _routing(self) -> DirectedRouting | None:
        is_usable, needs_gap = self.conditions.is_usable, self._spectral_needs[0]
        return None if is_usable is None else DirectedRouting(self.graph, is_usable, needs_gap)

    @property
    def _is_dense(self) -> bool:
        return is_dense_graph(self.graph.node_count, len(self.graph.links))

    @cached_property
    def _spectral_needs(self) -> tuple[bool, bool]:
        solver_class = load_solver(self.settings)
        if not issubclass(solver_class, Method):
            return False, False
        return True, solver_class.uses_metropolis_range

    @cached_property
    def _emulated_graph(self) -> EmulatedGraph | None:
        return (
            EmulatedGraph(self.ids, self.graph.edges, self.conditions)
            if self.faults.has_faults
            else None
        )
