"""Loads a node's table from a file, from memory or from the generator."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from sparsemesh.config import Settings
from sparsemesh.data.generate import generate_shard
from sparsemesh.data.read import preload_readers, read_table
from sparsemesh.data.table import Table
from sparsemesh.errors import InputError

# A file's path; a table, which msgpack delivers as a list; or None to generate.
Source: TypeAlias = str | Table | list[Any] | None


def load_source(source: Source, settings: Settings, node: int) -> Table:
    if isinstance(source, str):
        return read_table(Path(source), settings)
    if source is not None:
        return Table(*source)
    if settings.data is not None:
        raise InputError("this run is on the nodes' own data, so each needs its --data")
    return Table(f"generated node {node}", *generate_shard(settings, node))


def preload_sources(sources: Sequence[Source], settings: Settings) -> None:
    """Import the modules that the nodes will need, so that forked nodes share them."""
    preload_readers([Path(source) for source in sources if isinstance(source, str)], settings)
    # numpy would load these on first use, once in every node.
    is_required = {
        "numpy.random": settings.data is None or settings.lam == "cv" or settings.holdout,
        "numpy.fft": settings.basis == "dct",
    }
    for module in filter(is_required.get, is_required):
        import_module(module)
