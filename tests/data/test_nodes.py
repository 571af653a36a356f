import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.discover import find_node_files
from sparsemesh.data.memory import convert_to_table
from sparsemesh.data.read import read_table
from sparsemesh.data.split import split_table
from sparsemesh.errors import InputError


def test_ignored_files_are_not_nodes(tmp_path, write_file):
    for name in (".DS_Store", "Thumbs.db", "~$node2.xlsx", "README.txt", "heart.names"):
        write_file("", name)
    (tmp_path / "truth").mkdir()
    with pytest.raises(InputError, match="no data files"):
        find_node_files(tmp_path)
    for name in ("node10.csv", "node2.xlsx", "notes-site.csv", "old.xls"):
        write_file("", name)
    assert list(find_node_files(tmp_path)) == ["node2", "node10", "notes-site", "old"]


def test_unusable_directories(tmp_path, write_file):
    write_file("", "a.csv")
    write_file("", "a.npz")
    with pytest.raises(InputError, match=r"a\.csv and a\.npz"):
        find_node_files(tmp_path)
    with pytest.raises(InputError, match="absent"):
        find_node_files(tmp_path / "absent")


def test_split_by_a_column(write_file):
    path = write_file("site,a,y\nS10,5,1\nNA,6,2\ns10,7,3\nS2,8,4\nS2,?,5\n")
    tables = split_table(
        read_table(path, ReadingOptions(node_column="Site", missing="drop")), None, 20
    )
    assert [(node, table.y.tolist()) for node, table in tables.items()] == [
        ("NA", [2]),
        ("S2", [4]),
        ("S10", [1, 3]),
    ]
    assert [table.dropped_row_count for table in tables.values()] == [0, 1, 0]


@pytest.mark.parametrize(
    ("row", "message"), [(",6,2", "row 3, column 'site'"), ("q,?,2", "'q' has no complete row")]
)
def test_a_missing_node_id_or_an_emptied_node_is_refused(write_file, row, message):
    options = ReadingOptions(node_column="site", missing="drop")
    with pytest.raises(InputError, match=message):
        split_table(read_table(write_file(f"site,a,y\np,5,1\n{row}\n"), options), None, 1)


def test_split_an_archive(tmp_path):
    path = tmp_path / "all.npz"
    np.savez(path, X=np.eye(5), y=np.arange(5), site=[2.0, 1.0, 2.0, 1.0, 1.0])
    parts = split_table(read_table(path, ReadingOptions()), None, 3)
    assert {node: t.y.tolist() for node, t in parts.items()} == {"0": [0, 1], "1": [2, 3], "2": [4]}
    assert split_table(read_table(path, ReadingOptions(node_column="site")), None, 3)[
        "2"
    ].y.tolist() == [0, 2]
    with pytest.raises(InputError, match="too few for --nodes 6"):
        split_table(read_table(path, ReadingOptions()), None, 6)


@pytest.mark.parametrize("matrix_type", [list, np.asfortranarray, sparse.coo_matrix, pd.DataFrame])
def test_data_in_memory(build_shards, matrix_type):
    table = convert_to_table(
        matrix_type([[1, 0], [0, 2], [3, 4]]), ["no", "yes", "no"], "X", ReadingOptions()
    )
    schema, shards = build_shards(split_table(table, pd.Series([7, 3, 7]), 20))
    assert schema.labels == ["no", "yes"]
    assert (shards["7"].X @ np.eye(2)).tolist() == [[1, 0], [3, 4]]
    assert shards["3"].y.tolist() == [1]


def test_a_frame_may_hold_its_response_node_ids_and_missing_values(build_shards):
    frame = pd.DataFrame(
        {
            "id": pd.array([4, None, 6], dtype="Int64"),
            "flag": [True, False, False],
            "site": pd.Categorical(["p", "p", "q"]),
            "ill": [True, False, False],
        }
    )
    table = convert_to_table(
        frame, None, "X", ReadingOptions(target="ill", node_column="site", missing="drop")
    )
    schema, shards = build_shards(split_table(table, None, 1))
    assert schema.labels == ["False", "True"]
    assert {node: s.X.tolist() for node, s in shards.items()} == {"p": [[4, 1]], "q": [[6, 0]]}


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], [3]], [1, 2], "matrix of numbers"),
        ([["a"]], [1], "real numbers"),
        ([[1], [None]], [1, 2], "row 2, column '1'"),
        ([[1], [2]], pd.Series(["a", None]), "row 2, column 'y'"),
        ([[1]], None, "no response"),
        (np.empty((0, 2)), [], "no rows"),
        (pd.DataFrame({"day": pd.to_datetime(["2024-01-01"])}), [1], "column 'day'"),
        (pd.DataFrame({"a": [1j]}), [1], "column 'a'"),
    ],
)
def test_bad_data_in_memory(X, y, message):
    with pytest.raises(InputError, match="source: .*" + message):
        convert_to_table(X, y, "source", ReadingOptions())


@pytest.mark.parametrize(
    "name", ["readme-site.csv", "README.csv", "license.office.txt", "readme 2", "north.json"]
)
def test_a_file_that_may_be_data_is_a_node(tmp_path, write_file, name):
    for ignored_name in ("README", "README.md", "LICENSE.txt", "metadata.json"):
        write_file("", ignored_name)
    path = write_file("", name)
    assert find_node_files(tmp_path) == {path.stem: path}
