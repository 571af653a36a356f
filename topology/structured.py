"""Graph formats that a library parses, with checks for what the library accepts silently."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable
from xml.etree import ElementTree

import networkx as nx

from sparsemesh.data.names import format_names, sort_naturally
from sparsemesh.errors import InputError

# Strings and comments come first, so that no other alternative matches inside them.
_GML_TOKEN = re.compile(
    r"""(?P<string>"[^"]*") | (?P<comment>\#.*) | (?P<graph>\bgraph\s*\[) | (?P<key>\bkey\b)
    | (?P<mantissa>(?<![\w.])\d+(?=[eE][-+]?\d))""",
    re.VERBOSE,
)


def parse_graphml(content: bytes) -> nx.Graph:
    root = ElementTree.fromstring(content)
    if len(root.findall(".//{*}graph")) > 1:
        raise InputError("has several or nested <graph> elements; expected one")
    graph = nx.read_graphml(io.BytesIO(content), force_multigraph=True)
    _check_declarations([node.get("id", "") for node in root.iterfind(".//{*}node")], graph)
    for key in root.iterfind("{*}key"):
        if default := key.findtext("{*}default"):  # networkx does not apply defaults
            for domain, elements in (("node", graph.nodes), ("edge", graph.edges)):
                if key.get("for", "all") in (domain, "all"):
                    for attributes in elements.values():
                        attributes.setdefault(key.get("attr.name"), default.strip())
    return graph


def parse_gml(content: bytes) -> nx.Graph:
    """Nodes are named by `label` if all labels are present and distinct, and otherwise by `id`."""
    text = _GML_TOKEN.sub(_rewrite_gml_token, content.decode("utf-8-sig"))
    graph = nx.parse_gml(text, label=None)
    labels = {
        node: str(label) for node, label in graph.nodes(data="label") if label not in (None, "")
    }
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _rewrite_gml_token(match: re.Match[str]) -> str:
    """Adapt a token to networkx's parser."""
    return {
        "string": re.sub(r"\s*\n\s*", " ", match[0]),
        "comment": "",
        "graph": match[0] + " multigraph 1 ",  # otherwise parallel edges are an error
        "key": "edge_key",  # parallel edges with equal keys are an error
        "mantissa": match[0] + ".0",  # otherwise 5e-1 is the integer 5, then the key `e`
    }[str(match.lastgroup)]


def parse_node_link(content: bytes) -> nx.Graph:
    """Endpoints are node ids or, as in D3, indices into "nodes" if none of them is an id."""
    stored = json.loads(content)
    if "nodes" not in stored or not ("edges" in stored or "links" in stored):
        raise InputError('node-link JSON needs "nodes", and "edges" or "links"')
    nodes, links = stored["nodes"], stored["edges" if "edges" in stored else "links"]
    if not all(isinstance(node, dict) for node in nodes):
        raise InputError('each of "nodes" must be an object, such as {"id": "a"}')
    if not all(isinstance(link, dict) and link.keys() >= {"source", "target"} for link in links):
        raise InputError('each link must be an object with "source" and "target"')
    ids = [_format_json_id(node.get("id", index)) for index, node in enumerate(nodes)]
    endpoints = [link[end] for link in links for end in ("source", "target")]
    names = list(map(_format_json_id, endpoints))
    are_indices = all(type(end) is int and 0 <= end < len(ids) for end in endpoints)
    if are_indices and set(ids).isdisjoint(names):
        names = [ids[index] for index in endpoints]
    _check_declarations(ids, names)
    graph = nx.MultiDiGraph() if stored.get("directed") else nx.MultiGraph()
    graph.add_nodes_from(zip(ids, nodes, strict=True))
    graph.add_edges_from(zip(names[::2], names[1::2], links, strict=True))
    return graph


def _format_json_id(value: object) -> str:
    """networkx stores a tuple as a JSON array."""
    return str(tuple(value) if isinstance(value, list) else value)


def parse_adjacency_list(content: bytes) -> nx.Graph:
    """Each line is a node and its neighbors, separated by whitespace."""
    text, has_networkx_header = re.subn(r"\A#.*\n# GMT .*\n#.*", "", content.decode("utf-8-sig"))
    if not has_networkx_header:  # networkx writes no comment after its header
        text = re.sub(r"(?m)^[ \t]*#.*|[ \t]#+(?!\S).*", "", text)
    if re.search(r"\s\{.*\}\s*$", text, re.MULTILINE):
        raise InputError("is a multiline adjacency list, which is not supported; use GraphML")
    lines = [line for line in text.split("\n") if line.strip()]
    graph = nx.parse_adjlist(lines, comments="\n")  # any remaining # belongs to a name
    if not all(name.isdigit() for name in graph):
        # The format has no quoting. A name that was split lacks a line, or shares its first word.
        line_counts = Counter(line.split()[0] for line in lines)
        if suspects := [name for name in graph if line_counts[name] != 1]:
            raise InputError(
                f"is ambiguous: {format_names(suspects)} must each start exactly one line; "
                "if names contain spaces, use GraphML or a CSV edge list"
            )
    return graph


def parse_matrix_market(content: bytes) -> nx.Graph:
    """Each non-zero entry is a link. Nodes are numbered from 1, as in the file."""
    from scipy.io import mmread
    from scipy.sparse import csr_array

    matrix = csr_array(mmread(io.BytesIO(content))) != 0
    graph = nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph)
    return nx.convert_node_labels_to_integers(graph, first_label=1)


def _check_declarations(declared: list[str], endpoints: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(declared).items() if count > 1]:
        raise InputError(f"declares node {format_names(repeated)} more than once")
    if undeclared := set(endpoints).difference(declared):
        raise InputError(
            f"has links to undeclared nodes: {format_names(sort_naturally(undeclared))}"
        )
