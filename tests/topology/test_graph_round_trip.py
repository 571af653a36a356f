"""A file from networkx, pandas or R is read as the graph that was written, or is refused."""

import json
import random
from functools import partial
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from graph_helpers import build_graph

from sparsemesh.errors import InputError

SEED_COUNT = 60
PLAIN_NAMES = ["basel", "bern", "Zürich", "São_Paulo", "東京", "O'Brien", "a#b", "C#", "n7"]
SPECIAL_NAMES = [
    *("New York", "Sensor 1", "Sensor 2", "St. Gallen Süd", "Basel, CH", "x;y", "rack{2}"),
    *("Sensor #1", "Sensor #2", "Room #B", "Gate # 4", "#3", "#hub"),
    *('5" disk', 'the "hub"', "l'Aquila nord"),
]


def write_json(convert):
    return lambda graph, path: path.write_text(json.dumps(convert(graph)))


def write_pandas_edges(graph, path, **options):
    nx.to_pandas_edgelist(graph).to_csv(path, **options)


def write_pandas_matrix(graph, path, **options):
    nx.to_pandas_adjacency(graph, dtype=int, weight=None).to_csv(path, **options)


def write_r_table(graph, path, sep, row_names=True, quote=True, matrix=False):
    """The output of R's write.table (sep " "), write.csv (",") and write.csv2 (";")."""

    def format_value(value):
        if not isinstance(value, str):
            return str(value).replace(".", "," if sep == ";" else ".")
        return '"' + value.replace('"', '\\"' if sep == " " else '""') + '"' if quote else value

    frame = nx.to_pandas_edgelist(graph, "from", "to").rename(index=lambda index: str(index + 1))
    if matrix:
        frame = nx.to_pandas_adjacency(graph, dtype=int, weight=None)
    header = [""] * (row_names and sep != " ") + list(frame.columns)
    rows = [header, *frame.itertuples(index=row_names)]
    path.write_text("".join(sep.join(map(format_value, row)) + "\n" for row in rows), "utf-8")


# Each file name maps to its writer and to the names with which it must be accepted.
WRITERS = {
    "net.graphml": (nx.write_graphml, "all"),
    "net.gml": (nx.write_gml, "all"),
    "net.gml.gz": (nx.write_gml, "all"),
    "node_link.json": (write_json(partial(nx.node_link_data, edges="edges")), "all"),
    "net.edgelist": (nx.write_edgelist, "plain"),
    "bare.edgelist": (partial(nx.write_edgelist, data=False), "plain"),
    "comma.edgelist": (partial(nx.write_edgelist, delimiter=","), "plain"),
    "tab.edgelist": (partial(nx.write_edgelist, delimiter="\t", data=False), "plain"),
    "weighted.edgelist.bz2": (nx.write_weighted_edgelist, "plain"),
    "net.adjlist": (nx.write_adjlist, "plain"),
    "adjlist.txt": (nx.write_adjlist, "plain"),
    "multiline.adjlist": (nx.write_multiline_adjlist, "none"),
    "multiline.txt": (nx.write_multiline_adjlist, "none"),
    "net.gexf": (nx.write_gexf, "none"),
    "net.net": (nx.write_pajek, "none"),
    "net.g6": (nx.write_graph6, "none"),
    "sparse6.txt": (nx.write_sparse6, "none"),
    "network_text.txt": (lambda graph, path: nx.write_network_text(graph, str(path)), "none"),
    "net.tex": (lambda graph, path: nx.write_latex(graph, str(path)), "none"),
    "adjacency.json": (write_json(nx.adjacency_data), "none"),
    "cytoscape.json": (write_json(nx.cytoscape_data), "none"),
    "pandas.csv": (write_pandas_edges, "plain"),
    "pandas_no_index.csv": (partial(write_pandas_edges, index=False), "plain"),
    "pandas_no_header.csv": (partial(write_pandas_edges, index=False, header=False), "plain"),
    "pandas_quoted.csv.xz": (partial(write_pandas_edges, index=False, quoting=2), "all"),
    "pandas.tsv": (partial(write_pandas_edges, sep="\t"), "plain"),
    "pandas_matrix.csv": (write_pandas_matrix, "plain"),
    "r.csv": (partial(write_r_table, sep=","), "all"),
    "r_csv2.csv": (partial(write_r_table, sep=";", row_names=False), "all"),
    "r_unquoted.csv": (partial(write_r_table, sep=",", row_names=False, quote=False), "plain"),
    "r_matrix.csv": (partial(write_r_table, sep=",", matrix=True), "all"),
    "r_matrix.txt": (partial(write_r_table, sep=" ", matrix=True), "plain"),
    "r_table.txt": (partial(write_r_table, sep=" ", row_names=False), "plain"),
    "r_row_names.txt": (partial(write_r_table, sep=" "), "none"),
}


def draw_graph(seed):
    """A connected graph with 0 to 3 special names, and whether it has none."""
    rng = random.Random(seed)
    special_names = rng.sample(SPECIAL_NAMES, seed % 4)
    names = special_names + rng.sample(PLAIN_NAMES, rng.randint(3, 6))
    rng.shuffle(names)
    graph = nx.Graph((rng.choice(names[:index]), names[index]) for index in range(1, len(names)))
    graph.add_edges_from(rng.sample(names, 2) for _ in range(rng.randint(0, 3)))
    if rng.random() < 0.5:
        nx.set_edge_attributes(
            graph, {edge: rng.randint(1, 9) / 2 for edge in graph.edges}, "weight"
        )
    return graph, not special_names


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow_cases
def test_a_written_graph_is_read_exactly_or_refused(name):
    write_graph, accepted_names = WRITERS[name]
    for seed in range(SEED_COUNT):
        expected, has_plain_names = draw_graph(seed)
        write_graph(expected, Path(name))
        try:
            actual = build_graph(name)
        except InputError as error:
            assert accepted_names != "all", (seed, error)
            assert not (accepted_names == "plain" and has_plain_names), (seed, error)
            assert "cannot be read as" not in str(error), seed  # a parser's error names no cause
        else:
            assert set(map(frozenset, actual.edges)) == set(map(frozenset, expected.edges)), seed


@pytest.mark.parametrize("convert", [nx.to_pandas_edgelist, nx.to_pandas_adjacency])
def test_integer_names_written_by_pandas(convert):
    for seed in range(SEED_COUNT):
        expected = nx.connected_watts_strogatz_graph(5 + seed % 5, 2 + seed % 3, 0.5, seed=seed)
        pd.DataFrame(convert(expected)).to_csv("net.csv")
        actual = nx.relabel_nodes(build_graph("net.csv"), int)
        assert nx.utils.edges_equal(actual.edges, expected.edges), seed
