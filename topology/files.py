"""Selects the reader of a graph file by its extension or its signature."""

import re
from collections.abc import Callable
from pathlib import Path

import networkx as nx

from sparsemesh.data.compression import open_decompressed, strip_compression_suffix
from sparsemesh.data.failures import translate_read_errors
from sparsemesh.errors import InputError
from sparsemesh.topology import structured
from sparsemesh.topology.edge_list import parse_edge_list
from sparsemesh.topology.matrix import parse_adjacency_matrix
from sparsemesh.topology.positions import parse_positions
from sparsemesh.topology.rows import split_rows

_PARSERS: dict[str, Callable[[bytes], nx.Graph]] = {
    "GraphML": structured.parse_graphml,
    "GML": structured.parse_gml,
    "node-link JSON": structured.parse_node_link,
    "an adjacency list": structured.parse_adjacency_list,
    "Matrix Market": structured.parse_matrix_market,
}
# A format that is named below but has no parser is refused by that name.
_EXTENSIONS = {
    "GraphML": (".graphml", ".xml"),
    "GML": (".gml",),
    "node-link JSON": (".json",),
    "an adjacency list": (".adjlist",),
    "Graphviz DOT": (".dot", ".gv"),
    "GEXF": (".gexf",),
    "graph6 or sparse6": (".g6", ".s6"),
    "a spreadsheet": (".xlsx", ".xls", ".ods"),
    "an array file": (".npy", ".npz", ".mat"),
    "Parquet": (".parquet",),
    "a pickle": (".pkl", ".pickle", ".gpickle"),
    "R data": (".rds", ".rdata"),
    "an archive": (".zip", ".tar", ".tgz", ".7z"),
    "Zstandard": (".zst",),
}
_SIGNATURES = {
    "GEXF": r"(<\?xml.*?>\s*)?<gexf",
    "GraphML": r"<\?xml|<graphml",
    "GML": r"(Creator .*\n\s*)?(Version .*\n\s*)?graph\s*\[",
    "node-link JSON": r'\{\s*"',
    "an adjacency list": r"#.*\n# GMT ",  # the header that networkx writes
    "Matrix Market": r"%%MatrixMarket",
    "Graphviz DOT": r"(strict\s+)?(di)?graph(\s+(\w+|\".*\"))?\s*\{(?!['}])",
    "Pajek": r"(?i:\*(vertices|network))",
    "graph6 or sparse6": r">>(graph|sparse)6<<",
    "networkx's network text": r"[╙╟]── |\+-- ",
}


def get_format_suffix(path: Path) -> str:
    """The extensions that select the reader: ".gml" of "a.b.gml", and ".gml.gz" of "a.gml.gz"."""
    return "".join(path.suffixes[-1 if strip_compression_suffix(path) == path else -2 :])


def read_graph(path: Path, radius: float | None, is_directed: bool = False) -> nx.Graph:
    """The graph as stored: it may be directed or disconnected, or have parallel edges.

    With `radius`, the file holds positions, and nodes within that distance are linked.
    """
    with translate_read_errors(path, f"a {path.suffix} file"), open_decompressed(path) as stream:
        content = stream.read()
    suffix = strip_compression_suffix(path).suffix.lower()
    format_name = _detect_format(content, suffix)
    with translate_read_errors(path, format_name or ("positions" if radius else "an edge list")):
        try:
            return _parse_graph(content, format_name, suffix, radius, is_directed)
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: is not UTF-8 text, at byte {error.start:,}") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


def _detect_format(content: bytes, suffix: str) -> str | None:
    """None for delimited text."""
    start = content[:1000].decode("utf-8-sig", errors="replace").lstrip()
    by_extension = [name for name, suffixes in _EXTENSIONS.items() if suffix in suffixes]
    by_signature = [name for name, pattern in _SIGNATURES.items() if re.match(pattern, start)]
    return next(iter(by_extension + by_signature), None)


def _parse_graph(
    content: bytes, format_name: str | None, suffix: str, radius: float | None, is_directed: bool
) -> nx.Graph:
    if format_name is None:
        rows = split_rows(content.decode("utf-8-sig"), suffix)
        if radius is not None:
            return parse_positions(rows, radius)
        return parse_adjacency_matrix(rows) or parse_edge_list(rows, is_directed)
    if format_name not in _PARSERS:
        raise InputError(
            f"is {format_name}, which is not supported; "
            "save the graph as GraphML, GML, node-link JSON or a CSV edge list"
        )
    if radius is not None:
        raise InputError("lists its own links; --radius is for a file of positions")
    return _PARSERS[format_name](content)
