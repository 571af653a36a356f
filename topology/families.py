"""Generators of connected graphs on the nodes 0 .. node_count − 1.

To add the family `my-family`, define `generate_my_family(node_count, options, rng)` here, and add
its line to `FAMILY_OPTIONS` in `config/graph.py`. A generator that can exceed the edge limit calls
`check_edge_count` with its estimate first, so that the refusal precedes the allocation.
"""

import math
from collections.abc import Callable
from random import Random

import networkx as nx

from sparsemesh.config.graph import FAMILY_OPTIONS, GraphOptions
from sparsemesh.config.limits import MAX_EDGES
from sparsemesh.config.option import format_flag
from sparsemesh.errors import InputError
from sparsemesh.topology.positions import link_within_radius


def generate_erdos_renyi(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    check_edge_count(options.edge_prob * math.comb(node_count, 2), node_count, options)
    sufficient_probability = min(1.0, 1.5 * math.log(node_count) / node_count)
    return _draw_until_connected(
        lambda: nx.fast_gnp_random_graph(node_count, options.edge_prob, rng, options.directed),
        node_count,
        f"raise --edge-prob from {options.edge_prob:g} to about {sufficient_probability:.2g}",
    )


def generate_ring(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    return nx.cycle_graph(node_count, nx.DiGraph if options.directed else nx.Graph)


def generate_line(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    return nx.path_graph(node_count)


def generate_star(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    return nx.star_graph(node_count - 1)


def generate_grid(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    """⌈√node_count⌉ columns; the last row may be short."""
    width = math.ceil(math.sqrt(node_count))
    graph = nx.Graph()
    graph.add_nodes_from(
        (node, {"pos": (node % width, node // width)}) for node in range(node_count)
    )
    graph.add_edges_from((node - 1, node) for node in range(node_count) if node % width)
    graph.add_edges_from((node - width, node) for node in range(width, node_count))
    return graph


def generate_complete(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    check_edge_count(math.comb(node_count, 2), node_count, options)
    return nx.complete_graph(node_count)


def generate_regular(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    return _draw_with_degree(
        lambda: nx.random_regular_graph(options.degree, node_count, rng),
        node_count,
        options,
        allows_odd_degree=node_count % 2 == 0,
    )


def generate_small_world(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    return _draw_with_degree(
        lambda: nx.watts_strogatz_graph(node_count, options.degree, options.rewire_prob, rng),
        node_count,
        options,
    )


def generate_scale_free(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    return _draw_with_degree(
        lambda: nx.barabasi_albert_graph(node_count, options.degree // 2, rng), node_count, options
    )


def generate_geometric(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    # The default disk has twice the area of the connectivity threshold, ln(n) / n.
    radius = options.radius or math.sqrt(2 * math.log(node_count + 1) / (math.pi * node_count))

    def draw_graph() -> nx.Graph:
        graph = nx.Graph()
        graph.add_nodes_from((n, {"pos": (rng.random(), rng.random())}) for n in range(node_count))
        return link_within_radius(graph, radius)

    return _draw_until_connected(draw_graph, node_count, "raise --radius")


def check_edge_count(edge_count: float, node_count: int, options: GraphOptions) -> None:
    if edge_count > MAX_EDGES:
        remedies = [f"lower {format_flag(name)}, or " for name in FAMILY_OPTIONS[options.topology]]
        raise InputError(
            f"--topology {options.topology} on {node_count:,} nodes has over {MAX_EDGES:,} edges; "
            f"{''.join(remedies[:1])}choose a sparse family"
        )


def _draw_until_connected(draw: Callable[[], nx.Graph], node_count: int, remedy: str) -> nx.Graph:
    # Small graphs are cheap to draw, and more often disconnected.
    max_draws = min(1000, max(10, 100_000 // node_count))
    for _ in range(max_draws):
        graph = draw()
        if (nx.is_strongly_connected if graph.is_directed() else nx.is_connected)(graph):
            return graph
    raise InputError(f"no connected graph of {node_count:,} nodes in {max_draws:,} draws; {remedy}")


def _draw_with_degree(
    draw: Callable[[], nx.Graph],
    node_count: int,
    options: GraphOptions,
    allows_odd_degree: bool = False,
) -> nx.Graph:
    check_edge_count(min(options.degree, node_count - 1) * node_count / 2, node_count, options)
    if options.degree >= node_count - 1:
        return nx.complete_graph(node_count)
    if options.degree % 2 and not allows_odd_degree:
        raise InputError(f"--degree must be even for {options.topology} with {node_count:,} nodes")
    return _draw_until_connected(draw, node_count, "raise --degree")


def generate_graph(node_count: int, options: GraphOptions, rng: Random) -> nx.Graph:
    return globals()["generate_" + options.topology.replace("-", "_")](node_count, options, rng)
