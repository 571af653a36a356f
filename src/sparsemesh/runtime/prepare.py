"""Validates options, and builds from them a `Plan` and a data source for each node."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.config.graph import FAMILY_OPTIONS
from sparsemesh.config.penalty import PENALTIES
from sparsemesh.config.problem import DEFAULT_NODES
from sparsemesh.data.discover import find_node_files
from sparsemesh.data.generate import TRUTH_FILE, generate_signal
from sparsemesh.data.memory import convert_to_table
from sparsemesh.data.read import read_table
from sparsemesh.data.sources import Source
from sparsemesh.data.split import split_table
from sparsemesh.data.table import Table
from sparsemesh.data.weights import read_weights
from sparsemesh.errors import InputError
from sparsemesh.fitting.model import check_feature_count, load_loss, make_penalty
from sparsemesh.fitting.registry import load_solver
from sparsemesh.runtime.plan import Plan
from sparsemesh.runtime.soundness import check_network, check_soundness
from sparsemesh.topology.builder_process import GraphBuilder, build_in_process
from sparsemesh.topology.spec import GraphSpec

IN_MEMORY = "(in memory)"
_ROUNDS_PER_TREE_LEVEL = 100  # the default budget allows 50 sums on the deepest graph


class PreparedRun(NamedTuple):
    plan: Plan
    sources: list[Source]  # in the order of `plan.ids`
    truth: Floats | None  # (features,) the signal, if the data was generated


class _MemoryInputs(NamedTuple):
    """The objects that a Python caller passed. `Settings` holds only what JSON can store."""

    X: Any
    y: Any
    groups: Any
    data: Any = None
    topology: Any = None

    @property
    def has_node_tables(self) -> bool:
        return isinstance(self.data, Mapping | list | tuple)


def prepare_run(
    options: Mapping[str, Any],
    remote_ids: Sequence[str] | None = None,
    build: GraphBuilder = build_in_process,
    checks_method: bool = True,
) -> PreparedRun:
    """`remote_ids` names nodes that load their own data on other machines.

    Without `checks_method`, the method need not suit the network.
    """
    settings, inputs = _extract_memory_inputs(dict(options))
    load_solver(settings)  # both raise InputError for incompatible options
    load_loss(settings)
    if settings.penalty not in PENALTIES:
        make_penalty(settings, 0)
    _check_output_directory(settings)
    table = None if remote_ids else _load_single_table(settings, inputs)
    if settings.split != "contiguous" and not table:
        raise InputError(f"--split {settings.split} needs one table as --data")
    if table and (table.groups or inputs.groups is not None):
        sources: Mapping[str, Source] | None = split_table(table, inputs.groups, 0, settings.split)
    else:
        sources = dict.fromkeys(remote_ids) if remote_ids else _find_node_sources(settings, inputs)
    ids = None if sources is None else list(sources)
    spec = _build_graph_spec(settings, inputs.topology, ids, build)
    if table and sources is None:  # equal shards have no ids, so they take those of the graph
        shards = split_table(table, None, len(spec.ids), settings.split, settings.seed).values()
        sources = dict(zip(spec.ids, shards, strict=True))
    has_user_data = sources is not None
    if settings.nodes not in (None, node_count := len(spec.ids)):
        raise InputError(f"--nodes is {settings.nodes}, but the data or graph has {node_count}")
    settings = replace(
        settings,
        slope_weights=read_weights(settings.slope_weights),
        penalty_weights=read_weights(settings.penalty_weights, "--penalty-weights"),
        feature_groups=read_weights(settings.feature_groups, "--feature-groups"),
        data=settings.data or (IN_MEMORY if has_user_data else None),
        intercept=has_user_data if settings.intercept is None else settings.intercept,
        standardize=has_user_data if settings.standardize is None else settings.standardize,
    )
    if isinstance(settings.lam, str) and "0.0" in settings.penalty_weights:
        raise InputError("--penalty-weights has a zero, so --lam needs a number")
    if not has_user_data:
        if settings.threshold_column and not settings.dither:
            raise InputError("--threshold-column needs --data, or --dither to generate thresholds")
        check_feature_count(settings, settings.features + bool(settings.dither))
    plan = Plan.from_graph_spec(settings, spec)
    if settings.tol and settings.max_rounds == Settings.max_rounds and "max_rounds" not in options:
        budget = max(settings.max_rounds, _ROUNDS_PER_TREE_LEVEL * plan.graph.tree.height)
        plan = replace(plan, settings=replace(settings, max_rounds=budget))
    _ = plan.faults, plan.timing  # both validate their options
    if checks_method:
        check_network(plan)
        check_soundness(plan)
    ordered_sources = [sources[node_id] if sources else None for node_id in plan.ids]
    truth = _read_truth(settings) if has_user_data else generate_signal(settings)
    return PreparedRun(plan, ordered_sources, truth)


def _extract_memory_inputs(options: dict[str, Any]) -> tuple[Settings, _MemoryInputs]:
    objects = {name: options.pop(name, None) for name in ("X", "y", "groups")}
    for name in ("data", "topology"):
        if not isinstance(options.get(name), str | os.PathLike | None):
            objects[name], options[name] = options[name], IN_MEMORY
    inputs = _MemoryInputs(**objects)
    if inputs.X is not None and options.get("data"):
        raise InputError("give X or data, not both")
    if inputs.topology is not None and not hasattr(inputs.topology, "adj"):
        raise InputError("--topology must be a family's name, a file or a networkx graph")
    return Settings.from_options(options), inputs


def _check_output_directory(settings: Settings) -> None:
    if not (settings.data and settings.out):
        return
    data_path, output_directory = Path(settings.data), Path(settings.out)
    if data_path.is_dir() and output_directory.is_dir() and data_path.samefile(output_directory):
        raise InputError(
            f"--out {output_directory} is the --data directory, where result files would be read "
            "as shards; choose another directory"
        )


def _load_single_table(settings: Settings, inputs: _MemoryInputs) -> Table | None:
    """Return the data if it is one table that must be split among the nodes."""
    if inputs.has_node_tables:
        return None
    if (data := inputs.X if inputs.data is None else inputs.data) is not None:
        return convert_to_table(data, inputs.y, "X", settings)
    if settings.data is None or Path(settings.data).is_dir():
        return None
    return read_table(Path(settings.data), settings)


def _find_node_sources(settings: Settings, inputs: _MemoryInputs) -> Mapping[str, Source] | None:
    """Return the sources by node id, if the data is already split."""
    if inputs.has_node_tables:
        pairs = inputs.data.items() if isinstance(inputs.data, Mapping) else enumerate(inputs.data)
        return {str(key): _convert_node_data(data, f"node {key}", settings) for key, data in pairs}
    if settings.data is not None and Path(settings.data).is_dir():
        graph_file = None if settings.topology in FAMILY_OPTIONS else Path(settings.topology)
        files = find_node_files(Path(settings.data), graph_file)
        return {node_id: str(file) for node_id, file in files.items()}
    return None


def _convert_node_data(data: Any, name: str, settings: Settings) -> Source:
    X, y = data if isinstance(data, tuple | list) and len(data) == 2 else (data, None)
    return convert_to_table(X, y, name, settings)


def _build_graph_spec(
    settings: Settings, graph: Any, ids: list[str] | None, build: GraphBuilder
) -> GraphSpec:
    if ids == []:
        raise InputError("--data holds no nodes")
    if graph is not None:
        from sparsemesh.topology.build import from_networkx

        return from_networkx(graph, ids, options=settings)
    node_count = len(ids) if ids else settings.nodes or DEFAULT_NODES
    return build(settings, ids, node_count, settings.seed)


def _read_truth(settings: Settings) -> Floats | None:
    path = Path(settings.data or "") / TRUTH_FILE
    try:
        return np.load(path, allow_pickle=False) if path.is_file() else None
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: not a NumPy array: {error}") from error
