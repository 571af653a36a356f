import os
import subprocess
import sys

import pytest

import sparsemesh
from sparsemesh.errors import InputError
from sparsemesh.runtime import capacity

V1_MEMBERSHIP = "4:memory:/job/step\n2:cpu,cpuacct:/job/step\n1:name=systemd:/\n0::/\n"
V2_MEMBERSHIP = "0::/job/step\n"


@pytest.fixture
def write_cgroups(tmp_path, monkeypatch):
    """Replaces the cgroup file system by `files`, a mapping of path to content."""
    monkeypatch.setattr(capacity, "_CGROUP_MEMBERSHIP_FILE", tmp_path / "membership")
    monkeypatch.setattr(capacity, "_CGROUP_ROOT", tmp_path)

    def write_cgroups(membership, files):
        for path, content in (files | {"membership": membership}).items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(f"{content}".rstrip() + "\n")

    return write_cgroups


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (V2_MEMBERSHIP, {"job/step/memory.max": 2**28, "job/memory.max": 2**29}),
        (V2_MEMBERSHIP, {"job/step/memory.max": "max", "job/memory.max": 2**28}),
        (V1_MEMBERSHIP, {"memory/job/step/memory.limit_in_bytes": 2**28}),
        (V1_MEMBERSHIP, {"memory/memory.limit_in_bytes": 2**28}),  # as a container sees it
    ],
)
def test_a_job_over_the_cgroups_memory_is_refused(write_cgroups, membership, files):
    write_cgroups(membership, files)
    assert capacity.get_memory_limit() == 2**28
    with pytest.raises(InputError, match=r"needs over 0\.7 GiB .* allows 0\.2"):
        sparsemesh.run(nodes=10, rows=10_000, features=1000, runtime="inline")


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (V2_MEMBERSHIP, {"job/step/cpu.max": "max 100000", "job/cpu.max": "25000 50000"}),
        (V1_MEMBERSHIP, {"cpu/job/cpu.cfs_quota_us": 25000, "cpu/job/cpu.cfs_period_us": 50000}),
    ],
)
def test_the_cpu_limit_follows_the_cgroups_quota(write_cgroups, membership, files):
    write_cgroups(membership, files)
    assert capacity.get_cpu_limit() == 0.5


def test_unlimited_cgroups_equal_none(write_cgroups):
    expected = capacity.get_memory_limit(), capacity.get_cpu_limit()
    files = {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}
    write_cgroups(V1_MEMBERSHIP, files | {"memory/memory.limit_in_bytes": 2**63 - 4096})
    assert (capacity.get_memory_limit(), capacity.get_cpu_limit()) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_the_cpu_limit_follows_the_affinity_mask():
    script = (
        "import os; from sparsemesh.runtime.capacity import get_cpu_limit; "
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(get_cpu_limit())"
    )
    assert 0 < float(subprocess.check_output([sys.executable, "-c", script], timeout=60)) <= 1
