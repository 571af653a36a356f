"""What differs from link to link, or from round to round: direction, loss, and being up."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Bools, Floats, Ints
from sparsemesh.config import Settings
from sparsemesh.errors import InputError
from sparsemesh.topology.counter_rng import draw_uniform
from sparsemesh.topology.graph import Graph

_LINK_STREAM, _ORBIT_STREAM = 4, 5
_MIN_ORBIT_ROUNDS = 20  # each node takes between this and twice this to circle its position


class LinkConditions(NamedTuple):
    """Arrays are over the links of the full graph. None means that the option is not in use."""

    is_usable: Bools | None = None  # false against the direction of a one-way link
    loss: Floats | None = None
    sequence: Bools | None = None  # (graphs, links) which links each graph of a cycle has
    positions: Floats | None = None  # (nodes, 2) under `--roam`

    def is_up(self, settings: Settings, graph: Graph, links: Ints, round: int) -> Bools:
        """Both directions of a link are up together."""
        is_up = np.ones(len(links), dtype=bool)
        if settings.link_probability < 1:
            edges = np.minimum(links, graph.reverse[links])
            is_up &= (
                draw_uniform(settings.seed, _LINK_STREAM, edges, round) < settings.link_probability
            )
        if self.sequence is not None:
            is_up &= self.sequence[round % len(self.sequence), links]
        if self.positions is not None:
            phase, slowness = (
                draw_uniform(settings.seed, _ORBIT_STREAM, graph.nodes, k) for k in (0, 1)
            )
            turns = phase + round / (_MIN_ORBIT_ROUNDS * (1 + slowness))
            points = self.positions @ (1, 1j) + settings.roam * np.exp(2j * np.pi * turns)
            is_up &= (
                abs(points[graph.source[links]] - points[graph.target[links]]) <= settings.radius
            )
        return is_up


def build_link_conditions(
    settings: Settings,
    graph: Graph,
    edge_attributes: Sequence[Mapping[str, str]],
    positions: Sequence[Sequence[float]] | None,
) -> LinkConditions:
    """`edge_attributes` are ordered as `graph.edges`, and come from `build.py`."""
    if (settings.roam or settings.loss_by_distance) and positions is None:
        raise InputError("--roam and --loss-by-distance need a graph whose nodes have positions")
    points, link_count = np.array(positions or []), len(graph.links)
    loss, is_usable = np.full(link_count, settings.loss), np.ones(link_count, dtype=bool)
    if settings.loss_by_distance:
        squares = ((points[graph.source] - points[graph.target]) ** 2).sum(axis=1)
        loss *= squares / (squares.max(initial=0) or 1)
    memberships: list[tuple[int, int]] = []
    forward_links = np.flatnonzero(graph.source < graph.target).tolist()
    for forward, attributes in zip(forward_links, edge_attributes, strict=False):
        both = [forward, int(graph.reverse[forward])]
        if "loss" in attributes:
            loss[both] = float(attributes["loss"])
        if "directions" in attributes:
            is_usable[both] = [mark in attributes["directions"] for mark in "><"]
        memberships += [
            (int(x), link) for x in attributes.get("graphs", "").split() for link in both
        ]
    sequence = None
    if memberships:
        sequence = np.zeros((max(memberships)[0] + 1, link_count), dtype=bool)
        sequence[tuple(np.transpose(memberships))] = True
    return LinkConditions(
        None if is_usable.all() else is_usable,
        None if (loss == settings.loss).all() else loss,
        sequence,
        points if settings.roam else None,
    )
