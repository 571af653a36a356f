"""One node's rows as `deploy` stores them: parsed and validated, in one format."""

from pathlib import Path

from sparsemesh.data.discover import find_node_files
from sparsemesh.data.failures import translate_read_errors
from sparsemesh.data.sources import Source
from sparsemesh.data.table import Table
from sparsemesh.errors import InputError
from sparsemesh.protocol.messages import decode

SHARD_SUFFIX = ".shard"


def resolve_source(path: Path, node_id: str) -> Source:
    """`path` is the node's --data: a stored shard, a data file, or a directory of either."""
    if path.is_dir():
        files = find_node_files(path)
        if node_id not in files:
            raise InputError(f"--data {path}: has no file for node {node_id!r}")
        path = files[node_id]
    if path.suffix != SHARD_SUFFIX:
        return str(path)
    with translate_read_errors(path, "a shard from `sparsemesh deploy`"):
        return Table(*decode(path.read_bytes()))
