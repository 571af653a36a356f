"""Writes a deployment's directory: the job, each party's keys and each node's shard."""

import json
import logging
import os
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparsemesh.config import USER_CODE_OPTIONS, Settings
from sparsemesh.coordinator.deploy.deployment import (
    IMAGE_USER,
    RESULTS_DIRECTORY,
    Party,
    SchedulerLimits,
)
from sparsemesh.data.description import describe_table
from sparsemesh.data.sources import load_source
from sparsemesh.errors import InputError
from sparsemesh.node.keyring import COORDINATOR, format_party_name, make_keys, write_private_file
from sparsemesh.node.shard_file import SHARD_SUFFIX
from sparsemesh.protocol.messages import encode
from sparsemesh.results.output_directory import check_output_directory
from sparsemesh.runtime.plan import Plan
from sparsemesh.runtime.prepare import PreparedRun
from sparsemesh.topology.build import is_graph_file
from sparsemesh.topology.files import get_format_suffix

log = logging.getLogger(__name__)

_JOB_DIRECTORY, _KEYS_DIRECTORY, _SHARDS_DIRECTORY = "job", "keys", "shards"
_OPTIONS_FILE = f"{_JOB_DIRECTORY}/job.toml"
_CODE_FILES = {name: f"{_JOB_DIRECTORY}/{name}.py" for name in USER_CODE_OPTIONS}


def write_job_directory(
    directory: Path, prepared: PreparedRun, limits: SchedulerLimits
) -> tuple[Party, list[Party]]:
    """Returns the coordinator and the nodes. Input is validated before anything is written."""
    plan, settings = prepared.plan, prepared.plan.settings
    outputs = {_OPTIONS_FILE: "a deployment"}
    check_output_directory(directory, outputs, overwrite=settings.overwrite, exclusive=True)
    job_files, options = _build_job_files(plan)
    _check_limits(len(plan.ids), job_files, limits)
    shards, feature_count = (
        _build_shard_files(prepared) if settings.data else ({}, settings.features)
    )
    for name in (_JOB_DIRECTORY, _KEYS_DIRECTORY, _SHARDS_DIRECTORY):
        shutil.rmtree(directory / name, ignore_errors=True)
    for name, content in (job_files | shards | {".gitignore": b"*\n"}).items():
        write_private_file(directory / name, content)
    (directory / RESULTS_DIRECTORY).mkdir(exist_ok=True)
    make_keys(directory / _KEYS_DIRECTORY, [COORDINATOR, *map(format_party_name, plan.ids)])

    arguments = ["coordinator", f"--config={_OPTIONS_FILE}", f"--keys={_KEYS_DIRECTORY}"]
    key_directory = f"{_KEYS_DIRECTORY}/{COORDINATOR}"
    estimate_bytes = 8 * len(plan.ids) * feature_count
    coordinator = Party(COORDINATOR, arguments, key_directory, list(job_files), estimate_bytes)
    common_arguments = [
        f"--keys={_KEYS_DIRECTORY}",
        f"--join-timeout={settings.join_timeout:g}",
        "--supervised",
    ]
    code_files = {name: path for name, path in _CODE_FILES.items() if path in job_files}
    common_arguments += [f"--{name}={options[name]}" for name in code_files]
    if shards:  # the user who deploys holds all the data
        common_arguments += [
            "--allow=rows" if settings.method == "pooled" else "--allow=iterates,text"
        ]
    nodes = []
    for index, name in enumerate(plan.ids):
        shard = _format_shard_path(index) if shards else None
        arguments = [
            "node",
            f"--id={name}",
            *common_arguments,
            *([f"--data={shard}"] if shard else []),
        ]
        nodes.append(
            Party(
                f"node-{index}",
                arguments,
                f"{_KEYS_DIRECTORY}/{format_party_name(name)}",
                list(code_files.values()),
                len(shards[shard]) if shard else 8 * settings.rows * feature_count,
                shard,
            )
        )
    return coordinator, nodes


def get_default_user() -> tuple[int, int]:
    """Containers run as the owner of the private files, but not as root by default."""
    return (os.getuid(), os.getgid()) if os.name == "posix" and os.getuid() else IMAGE_USER


def set_owner(directory: Path, user: tuple[int, int]) -> None:
    """Makes `user` (uid, gid) the owner of the mounted files. Only root can, or needs to."""
    if os.name == "posix" and os.geteuid() == 0:
        mounted = (
            path
            for name in (_JOB_DIRECTORY, _KEYS_DIRECTORY, _SHARDS_DIRECTORY)
            for path in directory.glob(f"{name}/**/*")
        )
        for path in (directory / RESULTS_DIRECTORY, *mounted):
            os.chown(path, *user)


def _check_limits(node_count: int, job_files: dict[str, bytes], limits: SchedulerLimits) -> None:
    if node_count > limits.max_nodes:
        raise InputError(
            f"--nodes: at most {limits.max_nodes:,} can be deployed to this scheduler, "
            f"not {node_count:,}"
        )
    sizes = {path: len(content) for path, content in job_files.items()}
    largest_path = max(sizes, key=sizes.__getitem__)
    for description, size, limit in (
        (largest_path, sizes[largest_path], limits.max_file_bytes),
        (f"{largest_path} with the job's other files", sum(sizes.values()), limits.max_total_bytes),
    ):
        if size > limit:
            raise InputError(
                f"{description} would take {size:,} bytes, and this scheduler accepts {limit:,}; "
                "compress the --topology file with gzip, or shorten the --method file"
            )


def _build_job_files(plan: Plan) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Returns the coordinator's files by path, and its options with paths to those files."""
    settings, files = plan.settings, dict[str, bytes]()
    data = settings.data and _SHARDS_DIRECTORY
    options = asdict(replace(settings, nodes=len(plan.ids), data=data, out=None, overwrite=False))
    options["secure_aggregation"] = bool(settings.secure_aggregation)
    if is_graph_file(settings):
        graph = Path(settings.topology)
        suffix = get_format_suffix(graph)
        options["topology"] = (
            f"{_JOB_DIRECTORY}/graph{suffix if suffix.replace('.', '').isalnum() else ''}"
        )
        files[options["topology"]] = graph.read_bytes()
    for name, path in _CODE_FILES.items():
        file, is_custom, attribute = options[name].rpartition(":")
        if is_custom:
            options[name], files[path] = f"{path}:{attribute}", Path(file).read_bytes()
    defaults = asdict(Settings())
    # Text, numbers and lists of text are written alike in JSON and TOML.
    lines = [
        f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
        for name, value in options.items()
        if value != defaults[name]
    ]
    return {_OPTIONS_FILE: "".join(lines).encode()} | files, options


def _build_shard_files(prepared: PreparedRun) -> tuple[dict[str, bytes], int]:
    """Returns the shards by path, and the number of features."""
    plan = prepared.plan
    tables = [
        load_source(source, plan.settings, index) for index, source in enumerate(prepared.sources)
    ]
    schema = plan.build_schema(dict(zip(plan.ids, map(describe_table, tables), strict=True)))
    if not all(isinstance(table.X, np.ndarray) for table in tables):
        log.warning("the data is sparse, so an image must be built with --build-arg EXTRA=scipy")
    files = {_format_shard_path(index): encode(table) for index, table in enumerate(tables)}
    return files, schema.feature_count


def _format_shard_path(index: int) -> str:
    return f"{_SHARDS_DIRECTORY}/{index}{SHARD_SUFFIX}"
