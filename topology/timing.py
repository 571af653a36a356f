"""The delay model: latency, jitter and bandwidth of links, and compute time of nodes."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.config.links import LINK_ATTRIBUTES, TimingOptions
from sparsemesh.errors import InputError
from sparsemesh.topology.faults import parse_node_list
from sparsemesh.topology.graph import Graph
from sparsemesh.topology.quantities import parse_duration, parse_link_attribute, parse_rate


class TimingModel(NamedTuple):
    """Times are in seconds and rates in bytes per second. Indices are those of the full graph."""

    latency: Floats  # (link_count,)
    jitter: Floats  # (link_count,)
    bandwidth: Floats  # (link_count,)
    uplink: float
    compute_time: Floats  # (node_count,) on top of `step_time`
    step_time: float = 0.0
    straggler_share: float = 0.0
    straggler_factor: float = 1.0
    is_asynchronous: bool = False

    @property
    def free_share(self) -> float:
        """The share of rounds in which a node that is not slow has finished its step."""
        return 1 / (1 + self.is_asynchronous * self.straggler_share * (self.straggler_factor - 1))

    def select_block(self, nodes: Ints, links: Ints) -> "TimingModel":
        latency, jitter, bandwidth = (column[links] for column in self[:3])
        compute_time = self.compute_time[nodes]
        return self._replace(
            latency=latency, jitter=jitter, bandwidth=bandwidth, compute_time=compute_time
        )


def build_timing_model(
    options: TimingOptions,
    graph: Graph,
    ids: Sequence[str],
    edge_attributes: Sequence[Mapping[str, object]],
) -> TimingModel | None:
    """`edge_attributes`, ordered as `graph.edges`, override `options`. None if both are empty."""
    is_asynchronous = options.schedule == "asynchronous"
    step_time = options.step_time or (1 if options.stragglers or is_asynchronous else None)
    has_options = any(getattr(options, name) for name in (*LINK_ATTRIBUTES, "uplink", "slow"))
    has_attributes = any(name in each for each in edge_attributes for name in LINK_ATTRIBUTES)
    if not (has_options or has_attributes or step_time):
        return None
    columns, forward_links = [], np.flatnonzero(graph.source < graph.target)
    for name in LINK_ATTRIBUTES:
        default = parse_link_attribute(name, getattr(options, name), f"--{name}")
        column = np.full(len(graph.links), default)
        for link, attributes in zip(forward_links, edge_attributes, strict=False):
            if name in attributes:
                column[[link, graph.reverse[link]]] = parse_link_attribute(name, attributes[name])
        columns.append(column)
    compute_time = np.zeros(graph.node_count)
    for text in options.slow:
        names, _, delay = text.rpartition("=")
        if not names:
            raise InputError(f"--slow {text}: write NODES=TIME, such as 3=50ms")
        slow_nodes = parse_node_list(names, ids, f"--slow {text}")
        compute_time[slow_nodes] = parse_duration(delay, "--slow")
    latency, jitter, bandwidth = columns
    uplink = parse_rate(options.uplink, "--uplink")
    steps = parse_duration(step_time, "--step-time"), *_parse_stragglers(options.stragglers)
    return TimingModel(latency, jitter, bandwidth, uplink, compute_time, *steps, is_asynchronous)


def _parse_stragglers(text: str | None) -> tuple[float, float]:
    match = re.fullmatch(r"(\d?\.?\d{1,9}):(\d{1,6}(?:\.\d+)?)", text or "0:1")
    if not match or float(match[1]) > 1 or float(match[2]) < 1:
        raise InputError(
            f"--stragglers {text}: write P:FACTOR, such as 0.05:20, with FACTOR at least 1"
        )
    return float(match[1]), float(match[2])
