import csv

import pandas as pd
import pytest

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.read import read_table
from sparsemesh.errors import InputError

X = [[1.5, 1200.0], [-2.25, 4.0]]
Y = [0.5, 7.0]


def read_with_options(path, **options):
    return read_table(path, ReadingOptions(**options))


@pytest.mark.parametrize(
    "text",
    [
        "a,b,y\n1.5,1200,0.5\n-2.25,4,7\n",
        "\ufeffa,b,y\r\n1.5,1200,0.5\r\n-2.25,4,7",
        "a;b;y\n1,5;1.200;0,5\n-2,25;4;7\n",
        "sep=;\na;b;y\n1.5;1200;0.5\n−2.25;4;7\n",
        'a,b,y\n1.5,"1,200",0.5\n-2.25,4,7\n',
        "a\tb\ty\n1,5\t1200\t0,5\n-2,25\t4\t7\n",
        "  a     b   y\n 1.5 1200 .5\n-2.25   4 7\n",
        "\na, b, y,\n\n1.5, 1200, 0.5,\n,,,\n-2.25, 4, 7,\n\n",
        "Survey of 2024,,\n,,\na,b,y\n1.5,1200,0.5\n-2.25,4,7\n",
        "Survey, second wave\na,b,y\n1.5,1200,0.5\n-2.25,4,7\n",
        "Survey\na,b,y\n1.5,1200,0.5\n-2.25,4,7\n",
        ",a,b,y\n0,1.5,1200,0.5\n1,-2.25,4,7\n",
        ",Unnamed: 0,a,b,y\n0,0,1.5,1200,0.5\n1,1,-2.25,4,7\n",
        "ID,a,b,y\n17,1.5,1200,0.5\n4,-2.25,4,7\n",
        "# a b y\n1.5 1200 0.5\n-2.25 4 7\n",
        "# made today\n# a,b,y\n1.5,1200,0.5\n-2.25,4,7\n",
        "# a b y\n1.5,1200,0.5\n-2.25,4,7\n",
        "# by me, you, them\na,b,y\n1.5,1200,0.5\n-2.25,4,7\n# end\n\n",
        "#,a,b,y\n#1,1.5,1200,0.5\n#2,-2.25,4,7\n",
        '"a" "b" "y"\n"8" 1.5 1200 0.5\n"3" -2.25 4 7\n',
        '"a","b","y"\n"1",1.5,1200,0.5\n"2",-2.25,4,7\n',
        "a\tb\ty\nAnn\t1.5\t1200\t0.5\nBo\t-2.25\t4\t7\n",
        "rownames,a,b,y\nSt. Paul,1.5,1200,0.5\n1.1,-2.25,4,7\n",
        'id,a,b,y\n"Doe, J.",1.5,1200,0.5\nSt. Paul,-2.25,4,7\n',
        "No,a,b,y\n1,1.5,1200,0.5\n3,-2.25,4,7\n",
        "Target,a,b\n0.5,1.5,1200\n7,-2.25,4\n",
    ],
)
def test_a_table_saved_another_way_is_the_same(write_file, text):
    table = read_with_options(write_file(text))
    assert (table.X.tolist(), table.y.tolist(), table.features) == (X, Y, ["a", "b"])


def test_columns_without_a_header_are_numbered_or_named(write_file):
    path = write_file("1.5,1200,0.5\n-2.25,4,7\n")
    assert (read_with_options(path).X.tolist(), read_with_options(path).y.tolist()) == (X, Y)
    assert read_with_options(path, target="1").features == ["2", "3"]
    assert read_with_options(path, columns="a,y,b", drop="B").features == ["a"]


def test_a_first_row_with_text_or_missing_values_is_data(write_file):
    assert read_with_options(write_file("1,2,y\n3,4,n\n5,6,y\n")).y.tolist() == [1, 0, 1]
    assert (
        read_with_options(write_file("?,?,?,1\n3,4,5,6\n"), missing="drop").dropped_row_count == 1
    )


def test_very_long_lines(write_file):
    assert read_with_options(write_file(",".join(["0.12345678901234567"] * 10_001))).X.shape == (
        1,
        10_000,
    )


def test_yes_and_no_features_are_one_and_zero(write_file, read_directory):
    write_file("a,b,c,y\nTRUE,no,1,1\nfalse,Yes,no,2\n")
    schema, shards = read_directory()
    assert schema.features == ["a", "b", "c"]
    assert shards["site"].X.tolist() == [[1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "cause", "remedy", "expected"),
    [
        ("a;y\n1,234;1\n", "--decimal", {"decimal": "comma"}, [[1.234]]),
        ("a;y\n1.234;1\n", "--decimal", {"decimal": "comma"}, [[1234]]),
        ("0,1,2\n5,6,1\n", "--header", {"header": "yes", "target": "2"}, [[5, 6]]),
        ("a,b\n5,1\n", "give --target", {"target": "B"}, [[5]]),
        ("y,label\n5,1\n", "give --target", {"target": "label"}, [[5]]),
        ("NO,y\n262,1\n51,2\n", "--drop 'NO' or --keep 'NO'", {"keep": "no"}, [[262], [51]]),
        ("5,1,\n", "last column is empty", {"target": "2"}, [[5]]),
        ("a,b,y\n5,red,1\n6,2,1\n", "row 2, column 'b'.*--drop", {"drop": "b"}, [[5], [6]]),
        ("a,y\n5,1\n\n?,2\n", "row 4, column 'a'.*--missing", {"missing": "drop"}, [[5]]),
        ("a,y\n5,1\n-inf,2\n", "row 3, column 'a'", {"missing": "drop"}, [[5]]),
        ("a,y\n5,yes\n6,\n", "row 3, column 'y'", {"missing": "drop"}, [[5]]),
        ("âge,y\n5,1\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [[5]]),
        (
            "t,y\n1,0\n2,0\n3,1\n4,1\n5,0\n",
            "--drop 't' or --keep 't'",
            {"keep": "t"},
            [[1], [2], [3], [4], [5]],
        ),
    ],
)
def test_a_refusal_names_the_option_that_resolves_it(write_file, text, cause, remedy, expected):
    with pytest.raises(InputError, match="site.csv: .*" + cause):
        read_with_options(write_file(text))
    assert read_with_options(write_file(text), **remedy).X.tolist() == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n", {}, "is empty"),
        ("a,y\n", {}, "no rows"),
        ("y\n1\n", {}, "no features"),
        ("a,b,y\n1,2,3\n1,2", {"missing": "drop"}, "row 3 has 2 cells"),
        ("a,y\n1,5,3\n", {}, "row 2 has 3 cells"),
        ("a,y\n1,5,3\n7,2,3\n", {}, "row 2 has 3 cells"),
        ("# note\na,y\n1,2\n#N/A,3\n", {}, "row 4, column 'a'"),
        ("# note\n", {}, "is empty"),
        ("a;y\n1,5;3\n2.5;3\n", {}, "row 3, column 'a'"),
        ("a,y\n1_2,3\n4,5\n", {}, "not a number"),
        ('a,y,note\n1,2,"open\n3,4,\n', {"drop": "note"}, "unexpected end"),
        ("id,a,y\np,1,2\nq,3,4\nTotal,4,6\n", {}, "row 4 .*sums up"),
        ('"a \\"b\\"" "y"\n"1" 2 3\n', {}, "line 1: .*qmethod"),
        ("a;b;y\n1,5;2.5;3\n2,5;2.5;3\n", {}, "row 2, column 'b'"),
        ("a,A,y\n1,2,3\n", {}, "two columns"),
        ("a,,y\n1,2,3\n", {}, "column 2 has values but no name"),
        ("a,y\n1,cat\n2,dog\n3,owl\n", {}, "two words"),
        ("a,y\n1,2\n2,high\n", {}, "row 3, column 'y'"),
        ("a,y\n1,cat\n", {"positive_above": 0}, "--positive-above"),
        ("a,y\n?,1\n", {"missing": "drop"}, "no row is complete"),
        ("a,y\n1,2\n", {"target": "z"}, "no column 'z' for --target"),
        ("1,2\n", {"columns": "a,b,c"}, "--columns names 3"),
        ("a,y\n1,2\n", {"encoding": "nonsense"}, "unknown encoding"),
    ],
)
def test_a_malformed_table_is_refused(write_file, text, options, message):
    with pytest.raises(InputError, match="site.csv: .*" + message):
        read_with_options(write_file(text), **options)


NAMES = ["# of visits", "body mass", "âge", 'size "XL"', "it's", "a;b|c", "dose, mg", "lot #"]
LEVELS = ["# 1", "São Paulo", 'say "no"', "a|b;c", "x, y", "# 1"]


@pytest.mark.parametrize("repeats", [2, 40])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index": False},
        {"index": False, "sep": "\t"},
        {"index": False, "sep": " "},
        {"sep": ";", "decimal": ","},
        {"quoting": csv.QUOTE_ALL},
        {"index_label": False},
    ],
)
def test_pandas_files_with_special_characters(tmp_path, read_directory, options, repeats):
    frame = pd.DataFrame({name: [i + 0.5] * 6 * repeats for i, name in enumerate(NAMES)})
    frame = frame.assign(**{NAMES[0]: LEVELS * repeats}, y=2.25).rename(index=lambda i: i + 1)
    frame.to_csv(tmp_path / "site.csv", **options)
    schema, shards = read_directory()
    expected = pd.get_dummies(frame.drop(columns="y"), prefix_sep="=", dtype=float)
    assert sorted(schema.features) == sorted(expected)
    assert shards["site"].X.tolist() == expected[schema.features].to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(
            '"","# n","âge, a","sex","y"\n"St. A",1.5,2,"f m",1\n"B #2",3,4,"m",0\n', id="write.csv"
        ),
        pytest.param(
            '"";"# n";"âge, a";"sex";"y"\n"1";1,5;2;"f m";1\n"2";3;4;"m";0\n', id="write.csv2"
        ),
        pytest.param(
            '"# n" "âge, a" "sex" "y"\n"A, a" 1.5 2 "f m" 1\n"B, b" 3 4 "m" 0\n', id="write.table"
        ),
    ],
)
def test_r_files_with_special_characters(write_file, read_directory, text):
    write_file(text)
    schema, shards = read_directory()
    assert schema.features == ["# n", "âge, a", "sex=m"]
    assert shards["site"].X.tolist() == [[1.5, 2, 0], [3, 4, 1]]


def test_delimiters_inside_every_value_do_not_split_it(write_file):
    table = read_with_options(write_file("genre,a,y\nwar|epic,1,2\nwar|noir,3,4\nwar|epic,5,6\n"))
    assert table.levels == {"genre": ["war|epic", "war|noir"]}
