"""Real processes that are killed or stopped, compete for cores, or lose their launcher."""

import contextlib
import ctypes
import os
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from chaos import run_chaos_trial
from support import (
    TOL,
    compute_pooled_distance,
    filter_running_pids,
    read_pids,
    run_cli,
    start_cli,
    wait_until,
)

import sparsemesh
from sparsemesh.node import peer
from sparsemesh.runtime.checkpoints import find_latest_common_round

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and /proc")

# The method blocks while the file `pause` exists, so a fault is always injected in mid-run.
PAUSING_METHOD = """
import os, time
from sparsemesh.methods.linearized_admm import LinearizedAdmm

class Pausing(LinearizedAdmm):
    rounds = 0
    def receive(self, inbox):
        self.rounds += 1
        if self.rounds == 25 and os.path.exists("pause"):
            open(f"paused-{os.getpid()}", "w").close()
            deadline = time.monotonic() + 60
            while os.path.exists("pause") and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(0.5)  # longer than a tick, so that each node polls its commands
        super().receive(inbox)
"""
JOB_OPTIONS = ("--method", "pausing.py:Pausing", "--features", 30, "--lam", 0.05, "--out", "out")


@contextlib.contextmanager
def start_paused_run(*options, nodes=8, processes=None, **popen_options):
    Path("pausing.py").write_text(PAUSING_METHOD)
    Path("pause").touch()
    with start_cli("run", *JOB_OPTIONS, "--nodes", nodes, *options, **popen_options) as launcher:
        wait_until(lambda: len(list(Path().glob("paused-*"))) == (processes or nodes))
        yield launcher, read_pids("out")


def finish_run(launcher, exit_code):
    Path("pause").unlink(missing_ok=True)
    _, stderr = launcher.communicate(timeout=90)
    assert launcher.returncode == exit_code, stderr
    assert not filter_running_pids(read_pids("out").values())
    return sparsemesh.load("out")


def test_killing_a_quarter_gives_the_survivors_solution():
    with start_paused_run(nodes=20) as (launcher, pids):
        killed_ids = ["1", "6", "7", "12", "19"]
        for name in killed_ids:
            os.kill(pids[name], signal.SIGKILL)
        result = finish_run(launcher, 3)
    assert (result.status, result.lost) == ("partial", killed_ids)
    assert compute_pooled_distance(result) <= 10 * TOL
    for count in ("rounds", "messages", "bytes"):
        assert sum(phase[count] for phase in result.phases.values()) == getattr(result, count)


def test_a_stopped_cut_vertex_splits_the_graph():
    with start_paused_run("--topology", "line", "--patience", 2, nodes=5) as (launcher, pids):
        os.kill(pids["2"], signal.SIGSTOP)
        result = finish_run(launcher, 3)
    assert [part["nodes"] for part in result.parts] == [["0", "1"], ["3", "4"]]
    assert compute_pooled_distance(result) <= 10 * TOL
    assert [(event["kind"], event["nodes"], event["end"]) for event in result.events] == [
        ("cut", ["1", "2"], None),
        ("cut", ["2", "3"], None),
    ]


def test_a_restart_without_a_tolerance_keeps_to_the_budget_and_is_partial():
    with start_paused_run("--restart", "--tol", 0, "--max-rounds", 60, nodes=3) as (launcher, pids):
        os.kill(pids["1"], signal.SIGKILL)
        result = finish_run(launcher, 3)
    assert (result.status, result.lost, result.rounds) == ("partial", [], 60)
    assert "rounds_not_shared" in [warning["code"] for warning in result.warnings]


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.slow_cases
def test_restart_ends_on_the_full_solution(signal_number):
    with start_paused_run("--restart", "--patience", 2) as (launcher, pids):
        os.kill(pids["3"], signal_number)
        result = finish_run(launcher, 0)
    assert (result.status, result.lost) == ("converged", [])
    assert result.nodes[3]["pid"] != pids["3"]
    assert not filter_running_pids([pids["3"]])
    assert compute_pooled_distance(result) <= 10 * TOL


def test_a_slow_node_does_not_time_out():
    slow = PAUSING_METHOD.replace('os.path.exists("pause"):', "self.local.links.nodes[0] == 0:")
    Path("pausing.py").write_text(slow.replace("+ 60", "+ 5"))
    Path("pause").touch()
    assert run_cli("run", *JOB_OPTIONS, "--nodes", 4, "--patience", 2).returncode == 0
    result = sparsemesh.load("out")
    assert "repair" not in result.phases
    assert result.upkeep["ping_messages"] > 0


def test_a_blocked_method_triggers_the_stall_timeout():
    with start_paused_run("--stall-timeout", 1, nodes=2) as (launcher, pids):
        assert "no round ended" in launcher.communicate(timeout=30)[1]
    assert launcher.returncode == 1
    assert not filter_running_pids(pids.values())


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_killed_launcher_leaks_no_process_or_socket(start_method, tmp_path_factory):
    socket_directory = tmp_path_factory.mktemp("s")
    environment = os.environ | {"TMPDIR": str(socket_directory)}
    with start_paused_run("--start-method", start_method, nodes=3, env=environment) as (
        launcher,
        pids,
    ):
        launcher.kill()
    wait_until(lambda: not filter_running_pids(pids.values()))
    assert not list(socket_directory.iterdir())


@pytest.fixture(params=[False, True], ids=["init", "subreaper"])
def adoptive_parent(request):
    """A subreaper adopts orphans within their session, as the init of a container may."""
    pr_set_child_subreaper, prctl = 36, ctypes.CDLL(None).prctl
    assert prctl(pr_set_child_subreaper, ctypes.c_ulong(request.param)) == 0
    yield
    prctl(pr_set_child_subreaper, ctypes.c_ulong(0))


@pytest.mark.usefixtures("adoptive_parent")
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_stopped_nodes_exit_when_their_launcher_is_killed(start_method, tmp_path_factory):
    socket_directory = tmp_path_factory.mktemp("s")
    env = os.environ | {"TMPDIR": str(socket_directory)}
    with start_paused_run("--start-method", start_method, nodes=2, env=env) as (launcher, pids):
        nodes = list(map(psutil.Process, pids.values()))
        for node in nodes:
            node.suspend()
        wait_until(lambda: all(node.status() == psutil.STATUS_STOPPED for node in nodes))
        launcher.kill()
    try:
        wait_until(lambda: not filter_running_pids(pids.values()), 20)
    finally:
        for node in nodes:
            with contextlib.suppress(psutil.NoSuchProcess):
                node.kill()
    assert not list(socket_directory.iterdir())


@pytest.mark.parametrize("runtime", ["processes", "inline"])
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow_cases
def test_a_resumed_run_equals_an_uninterrupted_one(runtime, signal_number):
    options = ("--runtime", runtime, "--checkpoint-every", 10, "--compress", "int8", "--loss", 0.02)
    block_count = 1 if runtime == "inline" else 8
    with start_paused_run(*options, processes=block_count, start_new_session=True) as (
        launcher,
        pids,
    ):
        os.killpg(launcher.pid, signal_number)
        if signal_number != signal.SIGKILL:
            interrupted = finish_run(launcher, 130)
            assert (interrupted.status, interrupted.coef.shape) == ("interrupted", (8, 30))
            assert interrupted.coef.any()
    wait_until(lambda: not filter_running_pids(pids.values()))
    Path("pause").unlink(missing_ok=True)
    assert find_latest_common_round("out", block_count) >= 20
    assert "resume" in run_cli("run", "--out", "out").stderr
    assert run_cli("resume", "out").returncode == 0
    resumed = sparsemesh.load("out")
    uninterrupted = sparsemesh.run(**resumed.settings | {"out": None})
    assert np.array_equal(resumed.coef, uninterrupted.coef)
    assert resumed.phases == uninterrupted.phases
    assert "finished" in run_cli("resume", "out").stderr


def test_resume_refuses_data_that_has_changed():
    run_cli("generate", "shards", "--nodes", 2, "--features", 30)
    with start_paused_run("--data", "shards", nodes=2):
        assert "another run" in run_cli("run", "--out", "out", "--overwrite").stderr
    np.savez("shards/1.npz", X=np.eye(30), y=np.ones(30))
    assert "changed" in run_cli("resume", "out").stderr


def test_a_full_disk_only_disables_checkpoints(monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    result = sparsemesh.run(nodes=4, lam=0.05, checkpoint_every=2, out="out")
    assert result.status == "converged"


def test_five_concurrent_clusters():
    with contextlib.ExitStack() as stack:
        options = [("--seed", seed, "--transport", ("ipc", "tcp")[seed % 2]) for seed in range(5)]
        launchers = [
            stack.enter_context(start_cli("run", "--nodes", 6, *arguments)) for arguments in options
        ]
        assert [launcher.wait(timeout=90) for launcher in launchers] == [0] * 5
    results = list(map(sparsemesh.load, Path("results").iterdir()))
    assert len(results) == 5
    for result in results:
        inline_result = sparsemesh.run(nodes=6, seed=result.settings["seed"], runtime="inline")
        assert np.array_equal(result.coef, inline_result.coef)
        assert result.phases == inline_result.phases


@pytest.mark.slow
def test_two_hundred_nodes_with_few_descriptors_and_a_long_temporary_path(tmp_path):
    long_directory = tmp_path / ("d" * (199 - len(str(tmp_path))))
    long_directory.mkdir()

    def lower_file_limit():
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        )

    options = (
        "--nodes",
        200,
        "--topology",
        "regular",
        "--features",
        20,
        "--rows",
        10,
        "--lam",
        0.05,
    )
    completed = run_cli(
        "run",
        *options,
        "--out",
        "out",
        env=os.environ | {"TMPDIR": str(long_directory)},
        preexec_fn=lower_file_limit,
    )
    assert completed.returncode == 0, completed.stderr
    assert compute_pooled_distance(sparsemesh.load("out")) <= 10 * TOL


@pytest.mark.slow
def test_memory_is_constant_over_twenty_thousand_rounds():
    Path("pausing.py").write_text(
        PAUSING_METHOD.replace("== 25", "in (2_000, 20_000)")
        .replace('"pause"', 'f"pause{self.rounds}"')
        .replace("paused-", "paused{self.rounds}-")
    )
    sizes = []
    for rounds in (2_000, 20_000):
        Path(f"pause{rounds}").touch()
    with start_cli(
        "run", *JOB_OPTIONS, "--nodes", 2, "--tol", 0, "--max-rounds", 20_100
    ) as launcher:
        for rounds in (2_000, 20_000):
            wait_until(lambda rounds=rounds: len(list(Path().glob(f"paused{rounds}-*"))) == 2, 120)
            processes = map(psutil.Process, [launcher.pid, *read_pids("out").values()])
            sizes.append([process.memory_info().rss for process in processes])
            Path(f"pause{rounds}").unlink()
        assert launcher.wait(timeout=60) == 0
    assert (np.diff(sizes, axis=0) < 500_000).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow_cases
def test_chaos(seed):
    result, _ = run_chaos_trial(seed)
    assert result.node


def test_a_node_that_reads_slowly_is_waited_for_and_one_that_dies_reading_is_not(monkeypatch):
    load_source = peer.load_source

    def load_with_faults(source, settings, node):
        if node == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(3 * (node == 1))
        return load_source(source, settings, node)

    monkeypatch.setattr(peer, "load_source", load_with_faults)
    monkeypatch.setattr(peer, "_LOADING_INTERVAL", 0.1)
    result = sparsemesh.run(nodes=4, topology="complete", lam=0.05, join_timeout=1.5)
    assert (result.status, result.lost) == ("partial", ["2"])
    assert compute_pooled_distance(result) <= 10 * TOL


@pytest.mark.parametrize("runtime", ["processes", "inline"])
@pytest.mark.slow
def test_interrupting_and_resuming_while_a_node_is_down(runtime):
    options = (
        "--runtime",
        runtime,
        "--topology",
        "line",
        "--crash",
        "2@10:5000",
        "--checkpoint-every",
        5,
    )
    with start_paused_run(*options, nodes=5, processes=1 if runtime == "inline" else 4) as (
        launcher,
        _,
    ):
        launcher.send_signal(signal.SIGINT)
        time.sleep(0.5)
        interrupted = finish_run(launcher, 130)
    assert interrupted.lost == ["2"]
    assert interrupted.coef.any(axis=1).all()
    assert find_latest_common_round("out", 1 if runtime == "inline" else 5) < 10
    assert run_cli("resume", "out").returncode == 0
    assert compute_pooled_distance(sparsemesh.load("out")) <= 10 * TOL
