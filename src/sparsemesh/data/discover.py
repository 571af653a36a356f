"""Finds the nodes' files in a directory, without opening any file."""

import re
from pathlib import Path

from sparsemesh.config.reading import ReadingOptions
from sparsemesh.data.compression import strip_compression_suffix
from sparsemesh.data.failures import translate_read_errors
from sparsemesh.data.formats import get_declared_format
from sparsemesh.data.names import sort_naturally
from sparsemesh.errors import InputError

# A denylist, so that a node's file in an unknown format is refused rather than skipped.
_IGNORED_NAME = re.compile(
    r"""
    (\.|~\$).* | .*~ | _success | _(common_)?metadata | thumbs\.db | icon\r
    | (read_?me|licen[cs]e|copying|changelog|notes)(\.txt)?
    | (metadata|datapackage|config|settings|graph|network)\.json
    | .*\.(md|rst|names|info|copyright|license|pdf|docx?|html|png|jpe?g|svg|log|bak|tmp|lnk
           |ini|toml|ya?ml|py|ipynb|r|m|sh|edgelist|edges|graphml|gml)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# The files of a Parquet dataset, flat or partitioned as key=value.
_PARQUET_DATASET_GLOBS = ("*.parquet", "*.pq", "*=*/**/*.parquet")


def find_node_files(directory: Path, graph_file: Path | None = None) -> dict[str, Path]:
    """Map each node id to its file or Parquet directory, in natural order."""
    with translate_read_errors(directory, "a directory"):
        paths = sorted(filter(_is_node_path, directory.iterdir()))
        if graph_file:
            graph_file = graph_file.resolve()
            paths = [path for path in paths if path.resolve() != graph_file]
    files: dict[str, Path] = {}
    for path in paths:
        node_id = strip_compression_suffix(path).stem
        if files.setdefault(node_id, path) != path:
            raise InputError(
                f"{directory}: {files[node_id].name} and {path.name} would both be node "
                f"{node_id!r}; remove or rename one"
            )
    if not files:
        raise InputError(f"{directory}: holds no data files; --data needs one file per node")
    return {node_id: files[node_id] for node_id in sort_naturally(files)}


def _is_node_path(path: Path) -> bool:
    if _IGNORED_NAME.fullmatch(strip_compression_suffix(path).name):
        return False
    if not path.is_dir() or get_declared_format(path, ReadingOptions()):
        return True
    if any(any(path.glob(pattern)) for pattern in _PARQUET_DATASET_GLOBS):
        raise InputError(
            f"{path}: is a directory of Parquet files; rename it to {path.name}.parquet to read "
            "it as a node, or move it out of --data"
        )
    return False
