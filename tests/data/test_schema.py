import msgpack
import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.description import describe_table
from sparsemesh.data.memory import convert_to_table
from sparsemesh.data.new_rows import read_features
from sparsemesh.data.read import read_table
from sparsemesh.data.schema import Schema, apply_schema
from sparsemesh.data.split import split_table
from sparsemesh.errors import InputError


def test_columns_match_by_name(write_file, read_directory):
    write_file("Age,Dose,y\n1,2,0.5\n", "a.csv")
    write_file("Y;dose;note;AGE\n3;20;x;10\n4;40;x;30\n", "b.csv")
    schema, shards = read_directory(drop="note")
    assert (schema.features, schema.labels) == (["Age", "Dose"], None)
    assert shards["b"].X.tolist() == [[10, 20], [30, 40]]
    assert shards["b"].X.flags.c_contiguous
    assert shards["b"].y.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [("0", "1", [0, 1]), ("9", "10", [9, 10]), ("No", "yes", ["No", "yes"])],
)
def test_single_class_nodes_use_the_shared_coding(write_file, read_directory, low, high, labels):
    write_file(f"x,y\n1,{high}\n", "a.csv")
    write_file(f"x,y\n1,{low}\n", "b.csv")
    write_file(f"x,y\n1,{high.upper()}\n1,{low.upper()}\n", "c.csv")
    schema, shards = read_directory()
    assert schema.labels == labels
    assert [shard.y.tolist() for shard in shards.values()] == [[1], [-1], [1, -1]]


@pytest.mark.parametrize(
    ("outlier", "message"),
    [
        ("p,y\n1,no\n", "lacks column 'q'"),
        ("p,q,r,y\n1,2,3,no\n", "adds column 'r'"),
        ("p,q,y\n1,2,0\n", "numbers as responses"),
        ("p,q,y\n1,2,maybe\n", "'maybe'"),
        ("1 1:2\n", "LIBSVM"),
    ],
)
def test_the_mismatched_file_is_named_even_when_first(write_file, read_directory, outlier, message):
    write_file(outlier, "a.txt")
    for name in ("b.txt", "c.txt"):
        write_file("p,q,y\n1,2,no\n3,4,yes\n", name)
    with pytest.raises(InputError, match=r"^\S*a\.txt: .*" + message):
        read_directory()


def test_matrices_of_different_widths(build_shards):
    widths = {"a": 2, "b": 3, "c": 3}
    tables = {
        n: convert_to_table(np.ones((1, w)), [1], n, ReadingOptions()) for n, w in widths.items()
    }
    with pytest.raises(InputError, match="a: has 2 features, but b has 3"):
        build_shards(tables)


def test_a_misspelled_drop_is_refused(write_file, read_directory):
    write_file("p,q,y\n1,2,3\n")
    with pytest.raises(InputError, match="no column 'w' for --drop"):
        read_directory(drop="p,w")


@pytest.mark.parametrize(("other", "expected"), [("3:1", [[5, 0, 0]]), ("0:1 2:1", [[0, 5, 0]])])
def test_libsvm_indexing_is_decided_once(write_file, read_directory, other, expected):
    write_file("1 1:5\n", "a")
    write_file(f"-1 {other}\n", "b")
    assert read_directory()[1]["a"].X.toarray().tolist() == expected


def test_a_description_is_small_and_holds_no_rows():
    table = convert_to_table(np.ones((3, 100_000)), [1, 2, 3], "wide", ReadingOptions())
    assert describe_table(table).frequent_responses == []
    assert len(msgpack.packb(describe_table(table))) < 300


@pytest.mark.parametrize(
    ("fitted", "options", "new"),
    [
        ("p,q,y\n1,2,3\n", {}, "Q,note,P\n6,x,5\n"),
        ("p,q,y\n1,2,3\n", {}, "p,q,y\n5,6,\n"),
        ("p,q,y\n1,2,3\n", {}, "5,6\n"),
        ("9,1,2,7\n", {"target": "1", "drop": "4"}, "9,5,6,7\n"),
        ("9,1,2,7\n", {"target": "1", "drop": "4"}, "5,6,7\n"),
        ("9,1,2,7\n", {"columns": "y,p,q,r", "drop": "r"}, "5,6,7\n"),
        ("1 1:1 2:1\n", {}, "0 1:5 2:6 9:1\n"),
        ("1 1:1 2:1\n", {}, ",p,q,y\n0,5,6,1\n"),
    ],
)
def test_new_rows_with_or_without_a_response(write_file, read_directory, fitted, options, new):
    write_file(fitted, "fitted.txt")
    schema, _ = read_directory(**options)
    X = read_features(write_file(new, "new.txt"), ReadingOptions(**options), schema)
    assert (X @ np.eye(2)).tolist() == [[5, 6]]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("p,y\n1,2\n", "no column 'q'"),
        ("p,q\n1,2\n3,?\n", "row 3, column 'q'"),
        ("p,q\n", "no rows"),
        ("5,6,7,8\n", "4 columns"),
    ],
)
def test_unusable_new_rows(write_file, read_directory, new, message):
    write_file("p,q,y\n1,2,3\n")
    schema, _ = read_directory()
    with pytest.raises(InputError, match="new.csv: .*" + message):
        read_features(write_file(new, "new.csv"), ReadingOptions(missing="drop"), schema)


def test_four_hospitals(shared_data, read_directory):
    schema, shards = read_directory(
        shared_data / "heart", drop="11,12,13", missing="drop", positive_above=0
    )
    assert [len(shard.y) for shard in shards.values()] == [303, 261, 46, 130]
    assert (schema.feature_count, schema.labels) == (10, [-1, 1])
    assert shards["processed.cleveland"].y[:3].tolist() == [-1, 1, 1]


def test_a1a_matches_scikit_learn(shared_data, build_shards):
    path = shared_data / "libsvm" / "a1a"
    _, shards = build_shards(split_table(read_table(path, ReadingOptions()), None, 20))
    X, y = load_svmlight_file(path)
    assert np.array_equal(np.vstack([shard.X.toarray() for shard in shards.values()]), X.toarray())
    assert np.array_equal(np.concatenate([shard.y for shard in shards.values()]), 2 * y - 1)


def write_responses(write_file, **responses):
    for node, values in responses.items():
        write_file("x,y\n" + "".join(f"7,{value}\n" for value in values), f"{node}.csv")


@pytest.mark.parametrize(
    ("outlier", "remedy"),
    [([-1, 1], "--positive-above 0 "), ([-1, -1], "--positive-above 0 "), ([1, 2], "alike")],
)
def test_labels_coded_in_two_ways_are_refused(write_file, read_directory, outlier, remedy):
    write_responses(write_file, a=outlier * 3, b=[0, 1] * 3, c=[0, 1] * 3)
    with pytest.raises(InputError, match=rf"a\.csv: .*{remedy}.*--no-code-labels"):
        read_directory()
    assert read_directory(positive_above=0)[0].labels == [-1, 1]
    assert read_directory(code_labels=False)[1]["a"].y.tolist() == outlier * 3


def test_small_nodes_may_have_a_continuous_response(write_file, read_directory):
    write_responses(write_file, a=[0.3, 1.7], b=[2, 2, 5], c=[-4], d=[0, 1])
    assert read_directory()[0].labels is None


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("'-1'", "'+1'"),
        ("b'-1'", "b'1'"),
        ("'-1", "'+1"),
        ("'9'", "'10'"),
        ("-", "+"),
        ("ER−", "ER+"),
    ],
)
def test_quoted_numbers_and_signs_keep_their_order(write_file, read_directory, negative, positive):
    write_responses(write_file, a=[positive, negative], b=[negative])
    assert [shard.y.tolist() for shard in read_directory()[1].values()] == [[1, -1], [-1]]


def test_uncoded_text_labels_are_zero_and_one_at_every_node(write_file, read_directory):
    write_responses(write_file, a=["yes", "yes"], b=["no", "yes"])
    schema, _ = read_directory()
    table = read_table(write_file("x,y\n7,yes\n"), ReadingOptions(code_labels=False))
    assert apply_schema(table, schema._replace(labels=None)).y.tolist() == [1]


def test_a_format_1_schema_keeps_its_keys():
    stored = {"width": 2, "features": ["p", "q"], "labels": None, "first_index": 1}
    stored |= {"target": "y", "file_width": 3}
    schema = Schema.from_dict(stored)
    assert (schema.feature_count, schema.file_column_count) == (2, 3)
    assert stored.items() <= schema.to_dict().items()
