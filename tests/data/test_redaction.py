"""The description that a site sends of its own table, and the shards that result from it."""

import numpy as np
import pytest

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.read import read_table
from sparsemesh.data.redaction import check_withheld_labels, redact_description
from sparsemesh.data.schema import apply_schema, build_schema
from sparsemesh.data.warnings import collect_table_warnings
from sparsemesh.errors import InputError


@pytest.fixture
def read_sites(write_file):
    """Return the text of all descriptions, the schema, the shards, and the warnings by code."""

    def read_sites(*contents, **options):
        reading = ReadingOptions(**options)
        paths = {str(i): write_file(text, f"private{i}.csv") for i, text in enumerate(contents)}
        tables = {node: read_table(path, reading) for node, path in paths.items()}
        sent = {node: redact_description(table, node, reading) for node, table in tables.items()}
        schema = build_schema(sent)
        for node, table in tables.items():
            check_withheld_labels(table, sent[node], schema)
        shards = [apply_schema(table, schema) for table in tables.values()]
        warnings = {each.code: each for each in collect_table_warnings(sent, schema)}
        assert "private" not in repr(sent)
        return repr(sent), schema, shards, warnings

    return read_sites


def format_responses(responses):
    return "x,y\n" + "".join(f"{row}.5,{value}\n" for row, value in enumerate(responses))


def format_levels(levels):
    return "x,kind,y\n" + "".join(f"{i}.5,{level},{i}.25\n" for i, level in enumerate(levels))


def test_row_identifiers_stay_at_a_site_of_three_rows(read_sites):
    sites = format_levels(["Roe", "Doe", "Poe"]), format_levels(["Moe", "Noe"])
    text, schema, shards, warnings = read_sites(*sites)
    assert "oe" not in text and ".25" not in text
    assert schema.features == ["x"]
    assert shards[0].X.tolist() == [[0.5], [1.5], [2.5]]
    assert warnings["withheld_levels"].nodes == ["0", "1"]


def test_a_table_of_only_identifiers_is_refused(read_sites):
    with pytest.raises(InputError, match="node 0: has no features, as every level is too rare"):
        read_sites("name,y\nRoe,1.5\nDoe,2.5\nPoe,3.5\n")


def test_a_level_needs_three_rows_at_one_site_in_any_spelling(read_sites):
    sites = format_levels(["red", "red", "RED", "teal", "teal"]), format_levels(["teal", "red"])
    text, schema, shards, _ = read_sites(*sites)
    assert "teal" not in text and schema.features == ["x", "kind=red"]
    assert [shard.X[:, 1].tolist() for shard in shards] == [[1, 1, 1, 0, 0], [0, 1]]


def test_a_rare_boolean_is_coded_without_being_sent(read_sites):
    sites = format_levels(["no", "no", "no", "yes"]), format_levels([0, 1, 1])
    text, schema, shards, warnings = read_sites(*sites)
    assert "yes" not in text and schema.features == ["x", "kind"] and not warnings
    assert shards[0].X[:, 1].tolist() == [0, 0, 0, 1]


def test_a_rare_third_level_makes_a_boolean_column_categorical(read_sites):
    site = format_levels(["no"] * 3 + ["yes"] * 3 + ["maybe"])
    text, schema, shards, _ = read_sites(site)
    assert "maybe" not in text and schema.features == ["x", "kind=yes"]
    assert shards[0].X[:, 1].tolist() == [0, 0, 0, 1, 1, 1, 0]
    with pytest.raises(InputError, match="node 0: has text in column 'kind', but node 1 has only"):
        read_sites(site, format_levels([0, 1, 1]))


@pytest.mark.parametrize(("low", "high"), [(1, 2), ("benign", "malignant")])
def test_a_label_that_is_rare_at_one_site_is_still_coded(read_sites, low, high):
    sites = [low] * 3 + [high] * 3, [low] * 5 + [high], [high, low]
    text, schema, shards, warnings = read_sites(*map(format_responses, sites))
    assert schema.labels == [low, high] and not warnings
    assert text.count("has_withheld_label=True") == 2
    for shard, responses in zip(shards, sites, strict=True):
        np.testing.assert_array_equal(shard.y, [1 if y == high else -1 for y in responses])


def test_stray_responses_are_counted_but_not_quoted(read_sites):
    text, schema, _, warnings = read_sites(format_responses([0, 1] * 30 + [19610203] * 3 + [777]))
    assert schema.labels is None and "other_response_count=4" in text
    assert "1961" not in text and "777" not in text
    assert "mostly 0 or 1, but also has other values" in warnings["stray_responses"].message


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([0, 1] * 3, [0, 0, 0, 777]),
        (["down", "up"] * 3, ["down", "down", "down", "Roe"]),
        ([0, 1] * 3, ["Roe"]),
        ([0.1, 0.2, 0.3, 0.4], ["Roe"]),
    ],
)
def test_a_site_refuses_a_withheld_response_that_is_no_label(read_sites, first, second):
    with pytest.raises(InputError, match=f"private1.csv: the response 'y' has '{second[-1]}"):
        read_sites(format_responses(first), format_responses(second))


def test_a_label_that_is_rare_at_every_site_needs_positive_above(read_sites):
    sites = [format_responses([0, 0, 0, 7])] * 2
    with pytest.raises(InputError, match=r"did not send two labels; .* --positive-above"):
        read_sites(*sites)
    _, schema, shards, _ = read_sites(*sites, positive_above=0)
    assert schema.labels == [-1, 1] and shards[1].y.tolist() == [-1, -1, -1, 1]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Roe,male,up\nDoe,male,down\nPoe,female,up\n", {"target": "up"}),
        ("Roe,male,up\nDoe,male,down\nPoe,female,down\n", {"target": "up"}),
        ("61.5,140.5,1\n47.5,120.5,0\n52.5,130.5,1\n", {"target": "1", "header": "yes"}),
    ],
)
def test_a_first_row_of_data_is_not_sent_as_column_names(read_sites, content, options):
    with pytest.raises(InputError, match="the first row may be data"):
        read_sites(content, **options)


@pytest.mark.parametrize(
    ("header", "options", "features"),
    [
        ("size,age,spam\n", {"target": "spam"}, ["size", "age"]),
        ("450,500,y\n", {}, ["450", "500"]),
        ("0,1,2\n", {"target": "2", "header": "yes"}, ["0", "1"]),
        ("", {}, ["1", "2"]),
        ("", {"columns": ["450", "500", "spam"], "target": "spam"}, ["450", "500"]),
    ],
)
def test_real_headers_and_column_numbers_are_sent(read_sites, header, options, features):
    _, schema, _, _ = read_sites(header + "1.5,2.5,spam\n3.5,4.5,ham\n" * 3, **options)
    assert schema.features == features
