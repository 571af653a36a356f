"""One reader for each file format. Each imports its library only when it is called."""

import re
import warnings
from collections.abc import Callable, Mapping
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.compression import open_decompressed, strip_compression_suffix
from sparsemesh.data.delimited import SAMPLE_ROW_COUNT
from sparsemesh.data.failures import translate_read_errors
from sparsemesh.data.matrices import Arrays
from sparsemesh.data.names import format_names, normalize_name
from sparsemesh.data.sheet import Sheet, build_frame_sheet, build_sheet
from sparsemesh.data.text import parse_lines
from sparsemesh.errors import InputError

_LIBSVM_LINE = re.compile(rb"^[-+.\deE]+([ \t]+(qid|\d+):[-+.\deE]+)+\s*(#|$)", re.MULTILINE)
_ARFF_HEADER = re.compile(rb"\s*(%[^\n]*\n\s*)*@relation\s", re.IGNORECASE)
_UNSUPPORTED_FORMATS = {
    "ARFF": (".arff",),
    "Excel 97": (".xls",),
    "OpenDocument": (".ods",),
    "Apple Numbers": (".numbers",),
    "single-array NumPy": (".npy",),
    "pickle": (".pkl", ".pickle"),
    "Feather": (".feather", ".arrow"),
    "HDF5": (".h5", ".hdf5"),
    "JSON": (".json", ".jsonl"),
    "R data": (".rds", ".rda", ".rdata"),
    "Stata": (".dta",),
    "SPSS": (".sav",),
    "SAS": (".sas7bdat", ".xpt"),
    "ZIP archive": (".zip",),
    "tar archive": (".tar", ".tgz"),
    "7-Zip archive": (".7z",),
    "Zstandard": (".zst",),
}


def _read_csv(source: str, file: BinaryIO, options: ReadingOptions) -> Sheet:
    try:
        with TextIOWrapper(file, encoding=options.encoding) as text:
            lines = text.readlines()
    except UnicodeError:
        raise InputError(
            f"{source}: is not {options.encoding.removesuffix('-sig')} text; save it as UTF-8, "
            "or give --encoding (such as cp1252 or utf-16) or --format"
        ) from None
    return parse_lines(source, lines, options)


def _read_xlsx(source: str, file: BinaryIO, options: ReadingOptions) -> Sheet:
    import openpyxl

    # The warnings concern styles and extensions, which do not affect values.
    with warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(file, data_only=True)
    nonempty = [sheet for sheet in workbook.worksheets if any(map(any, sheet.values))]
    requested = normalize_name(options.sheet or "")
    matches = [sheet for sheet in nonempty if requested in ("", normalize_name(sheet.title))]
    if nonempty and len(matches) != 1:
        titles = format_names(sheet.title for sheet in nonempty)
        raise InputError(f"{source}: give --sheet, one of {titles}")
    return build_sheet(source, enumerate(matches[0].values if matches else (), 1), options)


def _read_parquet(source: str, file: BinaryIO, options: ReadingOptions) -> Sheet:
    from pyarrow.parquet import ParquetFile

    # Arrow's thread pools do not survive a fork.
    table = ParquetFile(file, pre_buffer=False).read(use_threads=False)
    return build_frame_sheet(source, table.to_pandas(use_threads=False))


def _read_parquet_directory(path: Path) -> Sheet:
    from pyarrow.parquet import read_table

    table = read_table(path, use_threads=False, pre_buffer=False)
    return build_frame_sheet(str(path), table.to_pandas(use_threads=False))


def _read_npz(source: str, file: BinaryIO, options: ReadingOptions) -> Arrays:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if "format" not in archive or "shape" not in archive:
            return _select_arrays(source, archive, options)
        from scipy.sparse import load_npz

        file.seek(0)
        X = load_npz(file)
        return _select_arrays(source, {**archive, "X": X}, options)


def _read_matlab(source: str, file: BinaryIO, options: ReadingOptions) -> Arrays:
    from scipy.io.matlab import loadmat, matfile_version

    if matfile_version(file)[0] == 2:
        raise InputError(f"{source}: is a MATLAB 7.3 file; save it with save(..., '-v7')")
    variables = {name: value for name, value in loadmat(file).items() if name[0] != "_"}
    for name, value in variables.items():
        if value.dtype == object and all(cell.size == 1 for cell in value.flat):
            variables[name] = np.array([cell.item() for cell in value.flat], dtype=object)
    return _select_arrays(source, variables, options)


def _select_arrays(source: str, arrays: Mapping[str, Any], options: ReadingOptions) -> Arrays:
    def find_array(name: str | None) -> Any:
        spellings = (name, name.swapcase()) if name else ()
        return next((arrays[key] for key in spellings if key in arrays), None)

    X = find_array("X")
    if X is None:
        names = format_names(arrays) or "none"
        raise InputError(f"{source}: needs arrays named X and y, but holds {names}")
    y, groups = find_array(options.target or "y"), find_array(options.node_column)
    return Arrays(source, X, y, groups, thresholds=find_array(options.threshold_column))


def _read_libsvm(source: str, file: BinaryIO, options: ReadingOptions) -> Arrays:
    from sklearn.datasets import load_svmlight_file

    # The schema decides, for all nodes at once, whether indices start at 0 or 1.
    X, y = load_svmlight_file(file, zero_based=True)
    return Arrays(source, X, y, is_libsvm=True)


class Format(NamedTuple):
    title: str  # for error messages
    read: Callable[[str, BinaryIO, ReadingOptions], Sheet | Arrays]
    suffixes: tuple[str, ...]
    modules: tuple[str, ...]  # that `read` imports


FORMATS = {
    "csv": Format("a text table", _read_csv, (".csv", ".tsv"), ("encodings.utf_8_sig",)),
    "xlsx": Format("an Excel workbook", _read_xlsx, (".xlsx", ".xlsm"), ("openpyxl",)),
    "parquet": Format("Parquet", _read_parquet, (".parquet", ".pq"), ("pandas", "pyarrow.parquet")),
    "npz": Format("a NumPy archive", _read_npz, (".npz",), ("zipfile", "encodings.cp437")),
    "matlab": Format("a MATLAB file", _read_matlab, (".mat",), ("scipy.io.matlab",)),
    "libsvm": Format(
        "LIBSVM", _read_libsvm, (".libsvm", ".svm", ".svmlight"), ("sklearn.datasets",)
    ),
}


def get_declared_format(path: Path, options: ReadingOptions) -> Format | None:
    """Return the format that --format or the extension specifies, without opening the file."""
    suffix = strip_compression_suffix(path).suffix.lower()
    matches = (candidate for candidate in FORMATS.values() if suffix in candidate.suffixes)
    return FORMATS.get(options.format) or next(matches, None)


def load_file(path: Path, options: ReadingOptions) -> Sheet | Arrays:
    file_format = get_declared_format(path, options)
    if file_format is FORMATS["parquet"] and path.is_dir():
        with translate_read_errors(path, "a Parquet dataset"):
            return _read_parquet_directory(path)
    with translate_read_errors(path, f"a {path.suffix} file"), open_decompressed(path) as file:
        file_format = file_format or _detect_format(path, file)
        with translate_read_errors(path, file_format.title):
            return file_format.read(str(path), file, options)


def _detect_format(path: Path, file: BinaryIO) -> Format:
    start = b"".join(islice(file, SAMPLE_ROW_COUNT))
    file.seek(0)
    suffix = ".arff" if _ARFF_HEADER.match(start) else strip_compression_suffix(path).suffix.lower()
    for title, suffixes in _UNSUPPORTED_FORMATS.items():
        if suffix in suffixes:
            raise InputError(
                f"{path}: the {title} format is not supported; "
                f"convert or extract it to one of {', '.join(FORMATS)}"
            )
    return FORMATS["libsvm" if _LIBSVM_LINE.search(start) else "csv"]
