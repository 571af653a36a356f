import numpy as np
import pytest

import sparsemesh

CODES = {"single_class", "stray_responses", "dropped_rows", "index_column", "merged_levels"}
CODES |= {"similar_levels"}
BINARY = [0, 1] * 10


def get_warnings(**options):
    """Map the code of each warning about the tables to its nodes and its message."""
    result = sparsemesh.run(lam=0.1, runtime="inline", **options)
    return {w["code"]: (w["nodes"], w["message"]) for w in result.warnings if w["code"] in CODES}


def build_nodes(**responses):
    rng = np.random.default_rng(0)
    return {node: (rng.normal(size=(len(y), 2)), y) for node, y in responses.items()}


@pytest.mark.parametrize(
    "responses",
    [
        {"a": BINARY, "b": BINARY, "c": [1]},
        {"a": np.linspace(0, 1, 20), "b": [3.5] * 20},
        {"a": [0, 1, 2] * 7, "b": BINARY},
        {"a": [0.1, 0.2], "b": [0.3, 0.4], "c": [0.5]},
    ],
)
def test_ordinary_responses_give_no_warning(responses):
    assert get_warnings(data=build_nodes(**responses)) == {}


def test_single_class_nodes_are_named():
    data = build_nodes(a=["no", "yes"] * 5, b=["yes"] * 9, c=["no"] * 9)
    nodes, message = get_warnings(data=data)["single_class"]
    assert nodes == ["b", "c"]
    assert "nodes 'b', 'c'" in message


@pytest.mark.parametrize("stray", [[*BINARY, 99], [0] * 30 + [99, 99, 1]])
def test_stray_responses_are_named(stray):
    data = build_nodes(a=BINARY, b=stray, c=BINARY)
    nodes, message = get_warnings(data=data)["stray_responses"]
    assert nodes == ["b"]
    assert "mostly 0 or 1, but also has '99'" in message
    assert get_warnings(data=data, code_labels=False) == {}


@pytest.mark.parametrize("split", ["node_column", "groups", "nodes"])
def test_dropped_rows_count_at_their_own_node(write_file, split):
    sites, missing_rows = [0] * 6 + [1] * 14, {1, *range(10, 19)}
    rows = [f"{'?' if i in missing_rows else i / 2},{site},{i}\n" for i, site in enumerate(sites)]
    path = write_file("x,site,y\n" + "".join(rows))
    options = {split: {"node_column": "site", "groups": sites, "nodes": 2}[split]}
    nodes, message = get_warnings(data=path, missing="drop", **options)["dropped_rows"]
    assert nodes == ["1"]
    assert "(9 of 14)" in message


def test_an_index_column_is_reported_unless_an_option_names_it(tmp_path, write_file):
    write_file("id,x,y\n7,1,0.5\n3,2,1\n9,4,2\n", "a.csv")
    write_file("x,y\n1,0.5\n2,1\n4,2\n", "b.csv")
    nodes, message = get_warnings(data=tmp_path)["index_column"]
    assert nodes == ["a"]
    assert "--keep 'id'" in message
    assert get_warnings(data=tmp_path, drop="id") == {}


def test_levels_that_differ_only_in_case_are_reported(tmp_path, write_file):
    write_file("gene,y\nAA,0.5\nAB,1\nAA,2\n", "a.csv")
    write_file("gene,y\nAa,0.5\nAB,1\nAA,2\n", "b.csv")
    nodes, message = get_warnings(data=tmp_path)["merged_levels"]
    assert nodes == ["b"]
    assert "'Aa' was read as 'AA'" in message


@pytest.mark.parametrize(
    ("first", "second", "is_similar"),
    [("north", "north.", True), ("Sao Paulo", "São-Paulo", True), ("A+", "A-", False)],
)
def test_levels_that_differ_only_in_punctuation_are_reported(write_file, first, second, is_similar):
    path = write_file(f"c,y\n{first},0.5\n{second},1\n{first},2\n{second},3\n")
    assert ("similar_levels" in get_warnings(data=path, nodes=2)) == is_similar
