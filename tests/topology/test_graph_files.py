"""Graph files are read as their author meant them, or refused with the cause."""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import networkx as nx
import pytest
from graph_helpers import build_graph, build_spec, format_edges, to_networkx, write_file

from sparsemesh.errors import InputError
from sparsemesh.topology.build import from_networkx
from sparsemesh.topology.files import get_format_suffix
from sparsemesh.topology.quantities import parse_link_attribute

GML_NODES = 'node [ id 0 label "a" ] node [ id 1 label "b" ] node [ id 2 label "c" ]'
GML_EDGES = "edge [ source 0 target 1 ] edge [ source 1 target 2 ]"


def format_graphml(body, keys=""):
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}'
        f'<graph edgedefault="undirected"><node id="a"/><node id="b"/>{body}</graph></graphml>'
    )


def format_node_link(ids, links):
    nodes = [{"id": node_id} for node_id in ids]
    return json.dumps({"nodes": nodes, "links": [{"source": s, "target": t} for s, t in links]})


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 10\n",
        "# comment\n1\t2\n\n2   10 # another\n10 2 #repeated\n#1 10\n2 2\n",
        "% bipartite\n1 2\n2 10\n",
        "\ufeffsource,target\r\n1,2\r\n2,10\r\n",
        "sep=;\nhere;there\n1;2\n2;10\n",
        ",weight,from,to\n0,0.5,1,2\n1,0.5,2,10\n",
        ",a,b\n0,1,2\n1,2,10\n",
        ",0,1\n0,1,2\n1,2,10\n",
        "id,source,destination\n7,1,2\n8,2,10\n",
        "3\n1 2\n2 10\n",
        "1, 2\n2, 10\n",
        "1 2 5\n2 10\n",
        "1.0 2.0 0.5\n2.0 10.0 3\n",
        "1 2 {}\n2 10 {'weight': np.float64(3.0), 'kind': 'a # b'} # comment\n",
    ],
)
def test_edge_list_dialects(text):
    graph = build_graph(write_file(text))
    assert list(graph) == ["1", "2", "10"]
    assert format_edges(graph) == ["1-2", "10-2"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("node1 node2\n", ["node1-node2"]),
        ("u v\nv w\n", ["u-v", "v-w"]),
        ("x y 1\ny z 2\n", ["x-y", "y-z"]),
        ("New York,Boston\nBoston,Albany\n", ["Albany-Boston", "Boston-New York"]),
        ("source,target\nhub,Sensor #1\nhub,Sensor #2\n", ["Sensor #1-hub", "Sensor #2-hub"]),
        ('a,"Room #B" # comment\n"#1",a\n', ["#1-a", "Room #B-a"]),
        ("#links\na b # comment\n#a c\nb c\n", ["a-b", "b-c"]),
        ("a,1 b {}\nb c,2 {}\n", ["a,1-b", "b-c,2"]),
        ("source,target\na;1,b{2}\n", ["a;1-b{2}"]),
    ],
)
def test_names_are_not_taken_for_a_header_a_comment_or_a_delimiter(text, expected):
    assert format_edges(build_graph(write_file(text))) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("net.adjlist", "# comment\nb a c # comment\na\nc\n"),
        ("net.json", format_node_link("abc", [(0, 1), (1, 2)])),
        ("net.gml", f"graph [ {GML_NODES} {GML_EDGES} {GML_EDGES} ]"),
        ("net.gml", f"graph [ multigraph 0 {GML_NODES} {GML_EDGES} {GML_EDGES} ]"),
        ("net.gml", f"graph [ {GML_NODES} {GML_EDGES} {'edge [ source 0 target 1 key 0 ] ' * 2}]"),
        ("net.gml", f'# a 5" graph [\ngraph [ Note "graph [\n\n#1" {GML_NODES} {GML_EDGES} ]'),
        ("net.txt", f'Creator "x"\nVersion 1\ngraph\n[ {GML_NODES} {GML_EDGES} ]'),
        ("net.net", "a b\nb c\n"),
    ],
)
def test_the_extension_or_signature_selects_the_reader(name, text):
    assert format_edges(build_graph(write_file(text, name))) == ["a-b", "b-c"]


def test_a_numeric_adjacency_list_needs_no_line_for_each_node():
    ring = "".join(f"{node} {(node + 1) % 6} {(node + 2) % 6}\n" for node in range(6))
    expected = format_edges(nx.circulant_graph(6, [1, 2]))
    assert format_edges(build_graph(write_file(ring, "ring.adjlist"))) == expected
    assert format_edges(build_graph(write_file("0 1 2\n", "star.adjlist"))) == ["0-1", "0-2"]


def test_matrix_market_numbers_nodes_from_one():
    text = "%%MatrixMarket matrix coordinate real symmetric\n3 3 3\n2 1 0.5\n3 2 1\n3 1 0\n"
    spec = build_spec(write_file(text, "net.mtx"))
    assert (format_edges(to_networkx(spec)), spec.warnings) == (["1-2", "2-3"], [])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("abc", ["a", "b", "c"]),
        ("aac", ["0", "1", "2"]),
        (["1e5", "key", "é"], ["1e5", "key", "é"]),
    ],
)
def test_gml_labels_are_the_ids_if_distinct(labels, expected):
    nodes = " ".join(f'node [ id {index} label "{label}" ]' for index, label in enumerate(labels))
    assert build_spec(write_file(f"graph [ {nodes} {GML_EDGES} ]", "net.gml")).ids == expected


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
@pytest.mark.parametrize(
    ("name", "text"), [("net.csv", "a,b\nb,c\n"), ("v1.adjlist", "b a c\na\nc\n")]
)
def test_compressed_files(suffix, module, name, text):
    path = write_file(module.compress(text.encode()), "my." + name + suffix)
    assert format_edges(build_graph(path)) == ["a-b", "b-c"]
    assert get_format_suffix(path) == Path(name).suffix + suffix


def test_an_edge_list_keeps_link_attributes():
    graph = build_graph(write_file("from;to;Latency;bandwidth;cost\na;b;0,5;10Mbit;3\nb;c;NA;;\n"))
    assert graph.edges["a", "b"] == {"latency": "0.5", "bandwidth": "10Mbit"}
    assert graph.edges["b", "c"] == {}


@pytest.mark.parametrize(
    ("name", "text", "attribute", "expected"),
    [
        ("net.csv", "source,target,latency_ms\na,b,50\nb,c,50\n", "latency", [0.05, 0.05]),
        ("net.csv", "source,target,Jitter (s)\na,b,2\nb,c,5ms\n", "jitter", [2, 0.005]),
        ("net.csv", "source,target,bandwidth_kbps\na,b,8\n", "bandwidth", [1000]),
        (
            "net.gml",
            "graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 latency 5e-1 ] ]",
            "latency",
            [0.0005],
        ),
        (
            "net.graphml",
            format_graphml(
                '<node id="c"/><edge source="a" target="b"><data key="l">1</data></edge>'
                '<edge source="b" target="c"/>',
                '<key id="l" for="edge" attr.name="latency" attr.type="double">'
                "<default>50</default></key>",
            ),
            "latency",
            [0.001, 0.05],
        ),
    ],
)
def test_link_attributes_in_seconds_and_bytes_per_second(name, text, attribute, expected):
    edges = build_spec(write_file(text, name)).edge_attributes
    actual = [parse_link_attribute(attribute, edge[attribute]) for edge in edges]
    assert actual == pytest.approx(expected)


def test_ambiguous_quantities_are_refused():
    (edge,) = build_spec(write_file('from,to,latency\na,b,"1,000"\n')).edge_attributes
    with pytest.raises(InputError, match="not '1,000'"):
        parse_link_attribute("latency", edge["latency"])
    with pytest.raises(InputError, match="not '10MBps'"):
        parse_link_attribute("bandwidth", "10MBps")


@pytest.mark.parametrize("order", [1, -1])
def test_a_repeated_link_takes_the_slower_of_each_attribute(order):
    lines = ["a,b,1s,,10mbit", "b,a,20,3,900kbit"][::order]
    path = write_file("\n".join(["from,to,latency,jitter,bandwidth", *lines]))
    directed = nx.DiGraph([("a", "b", {"latency": 9}), ("b", "a", {"latency": 10})][::order])
    expected = {"latency": "1s", "jitter": "3.0", "bandwidth": "900kbit"}
    assert build_graph(path).edges["a", "b"] == expected
    assert from_networkx(directed, None).edge_attributes == [{"latency": "10"}]


@pytest.mark.parametrize("name", ["net.graphml", "net.gml", "edges.json", "links.json"])
def test_structured_files_keep_attributes_and_positions(name):
    original = nx.DiGraph([("a", "b", {"latency": 2.5, "jitter": 1, "cost": 9}), ("c", "b", {})])
    for node, x in zip("abc", (1.0, 3.0, 5.0), strict=True):
        original.nodes[node].update(x=x, y=2.0)
    path = Path(name)
    if path.suffix == ".json":
        path.write_text(json.dumps(nx.node_link_data(original, edges=path.stem)))
    else:
        getattr(nx, "write_" + path.suffix[1:])(original, path)
    graph = build_graph(path, ids=["c", "a", "b"])
    assert list(graph) == ["c", "a", "b"]
    assert graph.edges["b", "a"] == {"latency": "2.5", "jitter": "1"}
    assert graph.nodes["a"] == {"pos": (1.0, 2.0)}


@pytest.mark.parametrize(
    "text",
    [
        "a 0 0\nb 1.5 0\nc 3 0\n",
        "y,x,name,note\n0,0,a,\n0,1.5,b,roof\n0,3,c,\n",
        "# Sensors\nid;lat;lon;\na;0;0;\nb;0;1,5;\nc;0;3;\n",
        ",id,x,y\n0,a,0,0\n1,b,1.5,0\n2,c,3,0\n",
        ",x,y,battery\na,0,0,7\nb,1.5,0,8\nc,3,0,9\n",
    ],
)
def test_positions_are_linked_within_the_radius(text):
    graph = build_graph(write_file(text), radius=1.5)
    assert format_edges(graph) == ["a-b", "b-c"]
    assert graph.nodes["b"]["pos"] == (1.5, 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,1,1\n1,0,1\n1,1,0\n", ["0-1", "0-2", "1-2"]),
        ("0.0e+00 1.0e+00 0\n0 0 1\n0 0 0\n", ["0-1", "1-2"]),
        (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", ["a-b", "b-c"]),
        ("node,a,b,c\nb,1,0,1\na,0,1,0\nc,0,1,0\n", ["a-b", "b-c"]),
        ("a,b,c\n0,1,0\n1,0,1\n0,1,0\n", ["a-b", "b-c"]),
        (",a,b\na,False,True\nb,True,False\n", ["a-b"]),
        ("0 1 1\n1 2 1\n2 3 1\n", ["0-1", "1-2", "2-3"]),
    ],
)
def test_a_square_of_zeros_and_ones_is_an_adjacency_matrix(text, expected):
    assert format_edges(build_graph(write_file(text))) == expected


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("net.txt", "1 2\n3 4\n4 5\n", {}, "not connected; it has 2 components.*'1', '2'"),
        ("net.txt", "1 2\n", {"ids": ["1", "b"]}, "graph has '2', and only the data has 'b'"),
        ("net.txt", "", {}, "no lines"),
        ("net.txt", "source target\n", {}, "no nodes"),
        ("net.txt", "1 2\n3\n", {}, "line 2"),
        ("net.txt", "My network\nof sensors\n1 2\n", {}, "not connected"),
        ("net.txt", "0 1 1 0\n1 0 0 1\n", {}, "line 1"),
        ("net.txt", "0 2 1\n2 0 3\n1 3 0\n", {}, "matrix of weights"),
        ("net.csv", ",a,b,c\na,0,2,0\nb,1,0,3\nc,0,1,0\n", {}, "matrix of weights"),
        ("net.csv", ",V1,V2,V3\n1,0,1,0\n2,1,0,1\n3,0,1,0\n", {}, "row and column labels differ"),
        ("net.csv", "a,b,c,d\n0,1,0,0\n1,0,1,0\n0,1,0,1\n", {}, "not square"),
        ("net.txt", "0 1 0\n1 0 0\n0 0 0\n", {}, "not connected"),
        ("net.txt", "1 2 {\n", {}, "line 1"),
        ("net.txt", "1 2 {'latency': inf}\n", {}, "line 1.*not a dict of literals"),
        ("net.txt", "5\n0 1\n1 2\n", {}, "gives 5 nodes, but its rows name 3"),
        ("net.txt", "4 3\n0 1\n1 2\n2 3\n", {}, "line 1 is ambiguous.*counts"),
        ("net.txt", "(0, 0) (1, 0) {}\n(0, 0) (0, 1) {}\n", {}, "line 1.*ambiguous"),
        ("net.txt", "New York Boston\nBoston Albany\n", {}, "line 1.*ambiguous"),
        ("net.txt", "hub Sensor 1\nhub Sensor 2\n", {}, "part of a name with a space"),
        ("net.txt", "a Room 1\na b\n", {}, "part of a name with a space"),
        ("net.txt", "Basel,CH a\nBasel,CH b\n", {}, "both ',' and ' ' split"),
        ("net.csv", "hub,Room #A\nhub,Room #B\n", {}, "line 1 is ambiguous: '#A'"),
        ("net.txt", "#hub,a,{}\na,b,{}\n", {}, "line 1 is ambiguous: '#hub'"),
        ("net.csv", "#1,a\na,b\n", {}, "line 1 is ambiguous: '#1'"),
        ("net.csv", "source,target\nBasel,Vienna\nVIENNA,Graz\n", {}, "'Vienna' and 'VIENNA'"),
        ("net.csv", "site1,site2\nbasel,bern\nbern,chur\n", {}, "If that line is a header"),
        ("net.csv", "source,target\nsource,a\n", {}, "a header or a link"),
        ("net.csv", "id,left,right\n1,2,3\n2,3,4\n", {}, "endpoints among the columns"),
        ("net.txt", '"from" "to"\n"1" "a" "b"\n', {}, "row.names = FALSE"),
        ("net.txt", '"a" "5\\" disk"\n', {}, "line 1 has invalid quoting"),
        ("net.csv", "Zürich,Bern\n".encode("latin-1"), {}, "not UTF-8"),
        ("net.txt", "id x y\n1 0 0\n", {}, "give --radius"),
        ("net.txt", "1 0 0\n2 5 0\n", {"radius": 1}, "--radius 1: the graph is not connected"),
        ("net.txt", "1 0 0\n2 nan 0\n", {"radius": 1}, "line 2"),
        ("net.txt", "1 0 0\n1 1 0\n", {"radius": 1}, "second position"),
        ("net.txt", "a 0 0\n#1 1 0\n", {"radius": 1}, "line 2 is ambiguous"),
        ("net.json", "{}", {}, "node-link JSON needs"),
        ("net.json", "{}", {"radius": 1}, "--radius is for"),
        ("net.json", '{"nodes": [', {}, "node-link JSON"),
        ("net.json", '{"nodes": ["a"], "links": []}', {}, "must be an object"),
        ("net.json", format_node_link([1, 2, 3], [(0, 1), (1, 2)]), {}, "undeclared nodes: '0'"),
        ("net.json", format_node_link("aba", [(0, 1), (1, 2)]), {}, "'a' more than once"),
        ("net.gml", "graph [", {}, "GML"),
        ("net.gml", f"graph [ {GML_NODES} node [ id 3 ] {GML_EDGES} ]", {}, "not connected"),
        ("net.graphml", "<graphml", {}, "GraphML"),
        ("net.graphml", format_graphml('<edge source="b" target=""/>'), {}, "undeclared nodes: ''"),
        ("net.graphml", format_graphml("</graph><graph>"), {}, "several or nested"),
        ("net.adjlist", "New York Boston\nBoston\n", {}, "'York' must each start"),
        ("net.adjlist", "a 1\nb {}\nb 0\n", {}, "multiline adjacency list"),
        ("net.dot", "graph G {\n a -- b;\n}\n", {}, "is Graphviz DOT, which is not supported"),
        ("net.txt", "digraph {\n a -> b;\n}\n", {}, "is Graphviz DOT"),
        ("net.net", '*Vertices 2\n1 "a"\n2 "b"\n*Edges\n1 2\n', {}, "is Pajek"),
        ("net.xlsx", b"PK", {}, "is a spreadsheet"),
        ("net.csv.gz", "a,b\n", {}, "Not a gzipped file"),
    ],
)
def test_an_invalid_file_is_refused_in_one_line(name, content, options, message):
    with pytest.raises(InputError, match=message) as raised:
        build_spec(write_file(content, name), **options)
    assert str(raised.value).startswith(name)
    assert "\n" not in str(raised.value)


def test_a_networkx_graph_is_copied_and_validated():
    original = nx.MultiGraph([(10, 2), (2, 10), (2, 2), (2, 1)])
    assert from_networkx(original, None).ids == ["1", "2", "10"]
    assert format_edges(to_networkx(from_networkx(original, None))) == ["1-2", "10-2"]
    assert original.size() == 4
    with pytest.raises(InputError, match="same as text"):
        from_networkx(nx.Graph([(1, "1")]), None)
    with pytest.raises(InputError, match="empty label"):
        from_networkx(nx.Graph([("a", "")]), None)


@pytest.mark.parametrize(
    ("name", "radius", "node_count", "edge_count"),
    [
        ("ieee14.edgelist", None, 14, 20),
        ("ieee118.edgelist", None, 118, 179),
        ("topozoo_Abilene.json", None, 11, 14),
        ("topozoo_TataNld.json", None, 143, 181),
        ("Cogentco.gml", None, 197, 243),
        ("intel_mote_locs.txt", 6, 54, 91),
    ],
)
def test_real_networks(shared_data, name, radius, node_count, edge_count):
    spec = build_spec(shared_data / "topologies" / name, radius=radius)
    assert (len(spec.ids), len(spec.edges), spec.warnings) == (node_count, edge_count, [])
