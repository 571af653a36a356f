import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso
from support import run_cli

import sparsemesh
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.new_rows import read_features
from sparsemesh.data.read import read_table
from sparsemesh.data.sources import load_source
from sparsemesh.errors import InputError
from sparsemesh.node.shard_file import resolve_source

OPTIONS = {"lam": 0.02, "standardize": False, "tol": 1e-8}
FEATURES = ["ward=east", "ward=north", "ward=west", "dose", "history=Present"]


@pytest.fixture
def frame():
    """Sorted by ward, so that no third of the rows has every level."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "ward": np.repeat(["west", "east", "north"], [40, 30, 20]),
            "dose": rng.normal(size=90),
            "history": rng.choice(["Present", "Absent"], 90),
        }
    )
    effects = frame["ward"].map({"west": 0, "east": 2, "north": -1})
    noise = 0.1 * rng.normal(size=90)
    return frame.assign(y=effects + frame["dose"] + (frame["history"] == "Present") + noise)


def encode_reference(frame):
    return pd.get_dummies(frame, prefix_sep="=", dtype=float)[FEATURES].to_numpy()


def write_column(write_file, values, name="site.csv"):
    return write_file("x,c,y\n" + "".join(f'0.5,"{value}",1\n' for value in values), name)


@pytest.mark.parametrize("layout", ["directory", "processes", "file", "frame", "frames"])
def test_the_fit_equals_the_lasso_on_pooled_dummies(tmp_path, frame, layout):
    parts = {f"site{index}": frame[30 * index : 30 * index + 30] for index in range(3)}
    (tmp_path / "sites").mkdir()
    parts["site0"].to_csv(tmp_path / "sites" / "site0.csv", index=False)
    parts["site1"].iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "sites" / "site1.csv")
    parts["site2"].astype({"ward": "category"}).to_parquet(tmp_path / "sites" / "site2.parquet")
    frame.to_csv(tmp_path / "all.csv", index=False)
    data = {"file": tmp_path / "all.csv", "frame": frame, "frames": parts}.get(
        layout, tmp_path / "sites"
    )
    runtime = "processes" if layout == "processes" else "inline"
    result = sparsemesh.run(data=data, nodes=3, runtime=runtime, out=tmp_path / "run", **OPTIONS)
    X = encode_reference(frame)
    reference = Lasso(alpha=0.02, tol=1e-12, max_iter=100_000).fit(X, frame["y"])
    assert result.features == FEATURES
    np.testing.assert_allclose(result.consensus, reference.coef_, atol=1e-5)
    stored = sparsemesh.load(tmp_path / "run")
    for rows in (frame[-5:], X[-5:]):
        np.testing.assert_allclose(stored.predict(rows), reference.predict(X[-5:]), atol=1e-4)


def test_deployed_shards_keep_their_levels(tmp_path, frame, build_shards):
    frame.to_csv(tmp_path / "all.csv", index=False)
    run_cli("deploy", "compose", "--data", "all.csv", "--nodes", 3, "--out", "deployment")
    tables = {node: resolve_source(tmp_path / "deployment" / "shards", node) for node in "012"}
    schema, shards = build_shards(tables)
    assert schema.features == FEATURES
    X = np.vstack([shard.X for shard in shards.values()])
    assert X.tolist() == encode_reference(frame).tolist()


def test_a_format_1_shard_still_loads(build_shards):
    fields = ["a.csv", np.eye(2), np.array([1.0, 0]), ["p", "q"], "y", ["no", "yes"], False]
    schema, shards = build_shards({"a": load_source([*fields, None, 3, ["id"], [], True], None, 0)})
    assert (schema.features, schema.labels) == (["p", "q"], ["no", "yes"])
    assert shards["a"].y.tolist() == [1, -1]


@pytest.mark.parametrize(
    ("other", "features", "expected"),
    [
        (["maybe"], ["x", "c=maybe", "c=no", "c=yes"], [[0, 0, 1], [0, 1, 0]]),
        (["TRUE"], ["x", "c"], [[1], [0]]),
        ([1, 0], ["x", "c"], [[1], [0]]),
    ],
)
def test_yes_and_no_are_levels_only_beside_a_third_level(
    write_file, read_directory, other, features, expected
):
    write_column(write_file, ["yes", "no"], "a.csv")
    write_column(write_file, other, "b.csv")
    schema, shards = read_directory()
    assert (schema.features, shards["a"].X[:, 1:].tolist()) == (features, expected)


def test_levels_of_dropped_rows_are_not_features(write_file, read_directory):
    write_file("c,x,y\nred,?,1\nblue,1,2\nNA,1,2\ngreen,1,3\n")
    schema, shards = read_directory(missing="drop")
    assert (schema.features, shards["site"].X.tolist()) == (["c=green", "x"], [[0, 1], [1, 1]])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"secret{index}" for index in range(20)], "20 distinct values in 20 rows"),
        ([f"secret{index % 1001}" for index in range(3003)], "1,001 distinct values"),
        ([1, 2, "secret", 1], "row 4, column 'c': the value is not a number"),
        (["secret"] * 9 + [71, 72], "row 2, column 'c': the value is not a number"),
        ([f"${index}.50" for index in range(6)] * 9, "not a number"),
        ([f"{index} kg" for index in range(6)] * 9, "not a number"),
        ([f"2024-01-0{index + 1}" for index in range(6)] * 9, "not a number"),
    ],
)
def test_a_node_refuses_other_text_without_quoting_it(write_file, values, message):
    with pytest.raises(InputError, match=message) as caught:
        read_table(write_column(write_file, values), ReadingOptions())
    reason = str(caught.value).partition("site.csv")[2]
    assert not any(value in reason for value in values if isinstance(value, str))


def test_identifiers_are_refused_even_if_declared_categorical(write_file):
    path = write_column(write_file, [f"name{index}" for index in range(20)])
    with pytest.raises(InputError, match="too many for a categorical feature"):
        read_table(path, ReadingOptions(categorical="c"))


def test_identifiers_at_small_nodes_are_refused_in_total(write_file, read_directory):
    for node in "abc":
        write_column(write_file, [f"{node}{index}" for index in range(3)], f"{node}.csv")
    with pytest.raises(InputError, match="9 distinct values in 9 rows"):
        read_directory()


@pytest.mark.parametrize("repeats", [1, 100])
def test_numbers_are_levels_only_if_declared(write_file, read_directory, repeats):
    write_column(write_file, ["02", "10"] * repeats, "a.csv")
    write_column(write_file, ["many"], "b.csv")
    with pytest.raises(InputError, match=r"b\.csv: has text in column 'c', but .*a\.csv has only"):
        read_directory()
    assert read_directory(categorical="C")[0].features == ["x", "c=02", "c=10", "c=many"]
    with pytest.raises(InputError, match="no column 'd' for --categorical"):
        read_directory(categorical="d")


def test_a_repeated_feature_name_is_refused(write_file, read_directory):
    write_file("c,c=b,y\na,5,1\nb,7,2\n")
    with pytest.raises(InputError, match="repeats the column name 'c=b'"):
        read_directory()


def test_a_new_level_makes_a_schema_incompatible(write_file, read_directory):
    write_column(write_file, ["b"], "m.csv")
    schema, _ = read_directory()
    write_file("C,x,y\nB,1,1\n", "a.csv")
    assert read_directory()[0].is_compatible(schema)
    write_column(write_file, ["a"], "z.csv")
    assert not read_directory()[0].is_compatible(schema)


@pytest.mark.parametrize("text", ["X,C\n2,GREEN\n3,pink\n", "2,green\n3,pink\n"])
def test_an_unseen_level_is_refused_or_zero(write_file, read_directory, text):
    write_column(write_file, ["red", "green", "blue"])
    schema, _ = read_directory()
    path = write_file(text, "new.csv")
    with pytest.raises(InputError, match=r"row \d, column 'c': 'pink' .*--unseen-levels zero"):
        read_features(path, ReadingOptions(), schema)
    X = read_features(path, ReadingOptions(unseen_levels="zero"), schema)
    assert X.tolist() == [[2, 0, 1, 0], [3, 0, 0, 0]]
