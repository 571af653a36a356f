"""The memory and CPUs that this process may use, and the check that a job fits them."""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sparsemesh.config import limits
from sparsemesh.data.sources import Source
from sparsemesh.data.table import Table
from sparsemesh.errors import InputError
from sparsemesh.runtime.plan import Plan

_BYTES_PER_PROCESS = 4 * 2**20
_BYTES_PER_CONNECTION = 48 * 2**10
_CGROUP_MEMBERSHIP_FILE, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_capacity(plan: Plan, sources: Sequence[Source]) -> None:
    settings, graph = plan.settings, plan.graph
    uses_processes = settings.has_node_processes
    if uses_processes and graph.node_count > limits.MAX_PROCESSES:
        raise InputError(
            f"{graph.node_count:,} --nodes exceed the limit of {limits.MAX_PROCESSES:,} processes; "
            "use --workers or --runtime inline"
        )
    # A lower bound, so that no job that fits in memory is rejected.
    required_bytes = sum(_estimate_data_bytes(source, plan) for source in sources)
    if settings.data is None:
        required_bytes += 8 * settings.features * 4 * graph.node_count
        if settings.trace and not settings.tol:
            required_bytes += 8 * settings.features * graph.node_count * settings.max_rounds
    if uses_processes:
        required_bytes += _BYTES_PER_PROCESS * graph.node_count + _BYTES_PER_CONNECTION * len(
            graph.links
        )
    if required_bytes > (limit_bytes := get_memory_limit()):
        raise InputError(
            f"this job needs over {required_bytes / 2**30:,.1f} GiB and the machine or its cgroup "
            f"allows {limit_bytes / 2**30:,.1f}; lower --nodes, --rows, --features or --edge-prob"
        )


def _estimate_data_bytes(source: Source, plan: Plan) -> int:
    if isinstance(source, str):
        return Path(source).stat().st_size // 3  # a float64 takes up to 24 bytes as text
    if isinstance(source, Table):
        return 8 * source.X.size
    return 8 * plan.settings.rows * plan.settings.features


def get_memory_limit() -> float:
    """Returns the physical memory or, if lower, a cgroup's limit, in bytes."""
    if not hasattr(os, "sysconf"):
        return math.inf
    cgroup_limits = _read_cgroup_limits("memory", ["memory.limit_in_bytes"], ["memory.max"])
    physical_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical_bytes, *(limit for (limit,) in cgroup_limits)])


def get_cpu_limit() -> float:
    """Returns the CPUs that the affinity mask and the cgroups' quotas allow; may be a fraction."""
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _read_cgroup_limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return min([cpu_count or 1, *(quota / period for quota, period in quotas)])


def _read_cgroup_limits(
    controller: str, v1_files: list[str], v2_files: list[str]
) -> Iterator[list[int]]:
    """Yields the numbers in those files, for each cgroup that sets a limit on this process.

    Ancestors are included: their limits apply too, and a container may see only the root.
    """
    lines = _CGROUP_MEMBERSHIP_FILE.read_text() if _CGROUP_MEMBERSHIP_FILE.exists() else ""
    for line in lines.splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        cgroup = Path(path.lstrip("/"))
        root, files = (
            (_CGROUP_ROOT / controller, v1_files) if controllers else (_CGROUP_ROOT, v2_files)
        )
        for ancestor in (cgroup, *cgroup.parents):
            with contextlib.suppress(OSError):
                values = " ".join((root / ancestor / name).read_text() for name in files).split()
                if values[0].isdigit():  # no limit is "max" in v2, and -1 in v1
                    yield list(map(int, values))
