import bz2
import gzip
import lzma
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.read import read_table
from sparsemesh.errors import InputError

X = np.array([[0.125, 0, 3], [0, -2.5, 0], [7, 0, 1e-9]])
Y = np.array([0.5, -1, 4])
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=Y)
CSR = sparse.csr_array(X)
WRITERS = {
    "a.csv": FRAME.to_csv,
    "a.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "a.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
    "a.parquet": FRAME.set_axis([5, 3, 9]).to_parquet,
    "a.npz": lambda path: np.savez(path, X=X, y=Y),
    "a.mat": lambda path: savemat(path, {"X": X, "Y": Y}),
    "sparse.npz": lambda path: np.savez(
        path,
        y=Y,
        format="csr",
        shape=X.shape,
        data=CSR.data,
        indices=CSR.indices,
        indptr=CSR.indptr,
    ),
    "sparse.mat": lambda path: savemat(path, {"X": CSR, "y": Y[:, None]}),
    "sparse": lambda path: dump_svmlight_file(X, Y, str(path), zero_based=False),
    "sparse.svm": lambda path: dump_svmlight_file(X, Y, str(path), zero_based=True),
}


def write_sample(directory, name):
    WRITERS[name](directory / name)
    return directory / name


def run_python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, text=True, timeout=120).split()


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_shard(tmp_path, read_directory, name):
    write_sample(tmp_path, name)
    (shard,) = read_directory()[1].values()
    if name.startswith("sparse"):
        assert isinstance(shard.X, sparse.csr_array)
    else:
        assert shard.X.flags.c_contiguous
    assert shard.X.dtype == shard.y.dtype == np.float64
    assert (shard.X @ np.eye(3)).tolist() == X.tolist()
    assert shard.y.tolist() == Y.tolist()


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.npz", "a.mat", "sparse.npz"])
def test_an_empty_truncated_or_absent_file_is_named_in_one_line(tmp_path, write_file, name):
    content = write_sample(tmp_path, name).read_bytes()
    truncated = [
        write_file(content[:length], f"{length}{name}") for length in (0, 10, len(content) // 2, -9)
    ]
    for path in [*truncated, tmp_path / f"absent-{name}"]:
        with pytest.raises(InputError, match=path.name) as caught:
            read_table(path, ReadingOptions())
        assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"A": X, "y": Y}, "needs arrays named X and y, but holds 'A', 'y'"),
        ({"X": X}, "no response"),
        ({"X": X, "y": Y[:2]}, "3 rows, but y has shape"),
        ({"X": Y, "y": Y}, "rows × features"),
        ({"X": X * 1j, "y": Y}, "real numbers"),
        ({"X": X.astype(object), "y": Y}, "allow_pickle"),
        ({"X": np.where(X == -2.5, np.inf, X), "y": Y}, "row 2, column '2'"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match="a.npz: .*" + message):
        read_table(tmp_path / "a.npz", ReadingOptions())


def test_missing_values_in_sparse_rows(write_file):
    path = write_file("1 2:1\n0\n0 1:4 3:nan\n", "a.txt")
    with pytest.raises(InputError, match="row 3, column '3'"):
        read_table(path, ReadingOptions())
    assert read_table(path, ReadingOptions(missing="drop")).y.tolist() == [1, 0]


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        FRAME[:1].to_excel(workbook, sheet_name="Old")
        FRAME.to_excel(workbook, sheet_name="New")
    with pytest.raises(InputError, match="--sheet, one of 'Old', 'New'"):
        read_table(tmp_path / "a.xlsx", ReadingOptions())
    assert len(read_table(tmp_path / "a.xlsx", ReadingOptions(sheet="new")).y) == 3


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".bz2", bz2), (".XZ", lzma)])
@pytest.mark.parametrize("name", WRITERS)
def test_a_compressed_file_equals_its_content(
    tmp_path, write_file, read_directory, name, suffix, codec
):
    path = write_sample(tmp_path, name)
    write_file(codec.compress(path.read_bytes()), name + suffix)
    path.unlink()
    shard = read_directory()[1][path.stem]
    assert ((shard.X @ np.eye(3)).tolist(), shard.y.tolist()) == (X.tolist(), Y.tolist())


@pytest.mark.parametrize("content", [b"a,y\n1,2\n", gzip.compress(b"a,y\n1,2\n", mtime=0)[:-6]])
def test_a_corrupt_compressed_file_is_refused(write_file, content):
    with pytest.raises(InputError, match=r"a\.csv\.gz: cannot be read as a \.gz file"):
        read_table(write_file(content, "a.csv.gz"), ReadingOptions())


ARFF = b"% comment\n\n@RELATION t\n@attribute a numeric\n@attribute y {0,1}\n@data\n1,0\n"


@pytest.mark.parametrize(
    ("name", "content", "title"),
    [
        ("a.arff", ARFF, "ARFF"),
        ("a.arff.gz", gzip.compress(ARFF, mtime=0), "ARFF"),
        ("a.dat", ARFF, "ARFF"),
        ("a.csv.zip", b"PK", "ZIP archive"),
        ("a.tar.gz", gzip.compress(b"", mtime=0), "tar archive"),
        ("a.RData", b"", "R data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsupported_format_is_refused_by_name(write_file, name, content, title):
    with pytest.raises(InputError, match=f"the {title} format is not supported"):
        read_table(write_file(content, name), ReadingOptions())


def test_a_parquet_directory_is_a_node(tmp_path, read_directory):
    frame = FRAME.assign(ward=["east", "west", "west"])
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "b.parquet", partition_cols=["ward"])
    (tmp_path / "b.parquet" / "_SUCCESS").touch()
    _, shards = read_directory()
    assert shards["b"].X.tolist() == np.column_stack([X, [0, 1, 1]]).tolist()
    assert shards["b"].y.tolist() == Y.tolist()


@pytest.mark.parametrize("part", ["part-0.parquet", "year=2024/month=1/0.parquet"])
def test_a_parquet_directory_without_the_extension_is_refused(tmp_path, read_directory, part):
    write_sample(tmp_path, "a.csv")
    (tmp_path / "b" / part).parent.mkdir(parents=True)
    FRAME.to_parquet(tmp_path / "b" / part)
    with pytest.raises(
        InputError, match=r"b: is a directory of Parquet files; rename it to b\.parquet"
    ):
        read_directory()


def test_the_format_option_overrides_the_extension(tmp_path):
    path = write_sample(tmp_path, "a.npz").rename(tmp_path / "a.csv")
    assert read_table(path, ReadingOptions(format="npz")).y.tolist() == Y.tolist()


PRELUDE = """
import os, sys
from pathlib import Path
import sparsemesh.data.schema
from sparsemesh.data.read import ReadingOptions, preload_readers, read_table
paths = list(map(Path, sys.argv[1:]))
def read_all():
    for path in paths:
        read_table(path, ReadingOptions())
def list_heavy_modules():
    return {"scipy", "pandas", "sklearn", "pyarrow", "openpyxl"} & set(sys.modules)
"""


def test_npz_and_csv_need_only_numpy(tmp_path):
    paths = write_sample(tmp_path, "a.npz"), write_sample(tmp_path, "a.csv")
    assert (
        run_python(
            PRELUDE
            + "preload_readers(paths, ReadingOptions()); read_all(); print(*list_heavy_modules())",
            *paths,
        )
        == []
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.slow
def test_a_forked_child_needs_only_the_preloaded_modules(tmp_path):
    script = """
preload_readers([Path("absent") / path.name for path in paths], ReadingOptions())
before = list_heavy_modules()
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
read_all()
print("read", *list_heavy_modules() - before)
"""
    assert run_python(PRELUDE + script, *(write_sample(tmp_path, name) for name in WRITERS)) == [
        "read"
    ]
