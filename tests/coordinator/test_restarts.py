"""The coordinator, or the whole cluster, is killed and started again with the same commands."""

import json
import re
import shutil
import signal

import numpy as np
import pytest
from cluster_support import (
    PAUSING_METHOD,
    assert_equals_local_run,
    assert_equals_masked_run,
    assert_pooled_solution,
    format_flags,
    wait_until,
)
from manual_cluster import ManualCluster, write_site_files

import sparsemesh
from sparsemesh.node.keyring import COORDINATOR

PROBLEM = {"nodes": 3, "topology": "line", "lam": 0.05}
METHOD = f"--method={PAUSING_METHOD}"


def start_paused_run(cluster, *node_options):
    cluster.start_coordinator(*format_flags(PROBLEM), METHOD)
    for node in cluster.node_ids:
        cluster.start_node(node, METHOD, *node_options)
    cluster.commands.wait_for_log("0", "paused")


def release_node_0(commands):
    commands.processes["0"].send_signal(signal.SIGUSR1)


def finish_without_coordinator(cluster, *node_options):
    start_paused_run(cluster, *node_options)
    cluster.kill_parties(COORDINATOR)
    release_node_0(cluster.commands)
    for node in cluster.node_ids:
        cluster.commands.wait_for_log(node, "reporting its estimate")


@pytest.mark.parametrize("uses_keys", [True, False])
@pytest.mark.parametrize("moment", ["before_start", "mid_run", "after_finish"])
@pytest.mark.slow_cases
def test_a_restarted_coordinator_ends_on_the_full_solution(commands, moment, uses_keys):
    cluster = ManualCluster(commands, "012", uses_keys)
    if moment == "before_start":
        cluster.start_coordinator(*format_flags(PROBLEM))
        for node in "01":
            cluster.start_node(node)
        for node in "01":
            commands.wait_for_log(node, "table description")
        cluster.kill_parties(COORDINATOR)
        cluster.restart_parties(COORDINATOR)
        cluster.start_node("2")
    elif moment == "mid_run":
        start_paused_run(cluster)
        cluster.kill_parties(COORDINATOR)
        cluster.restart_parties(COORDINATOR)
        commands.wait_for_log("1", "rejoining")
        release_node_0(commands)
    else:
        finish_without_coordinator(cluster)
        cluster.restart_parties(COORDINATOR)
    result = cluster.wait_for_result()
    assert_equals_local_run(result, **PROBLEM)
    assert result.events == []
    assert not (commands.directory / "result" / "run.json").exists()


def test_a_node_may_restart_while_the_coordinator_is_down(commands):
    cluster = ManualCluster(commands, "012")
    start_paused_run(cluster)
    cluster.kill_parties(COORDINATOR, "1")
    cluster.restart_parties(COORDINATOR, "1")
    release_node_0(commands)
    result = cluster.wait_for_result()
    assert_pooled_solution(result, **PROBLEM)
    assert [event["nodes"] for event in result.events if event["kind"] == "joined"] == [["1"]]


@pytest.mark.slow
def test_nodes_keep_their_estimates_and_do_not_report_the_coordinator_s_timeout(commands):
    cluster = ManualCluster(commands, "01")
    cluster.start_coordinator("--nodes=2", "--lam=0.05", METHOD)
    commands.wait_for_log(COORDINATOR, "waiting at")
    for node in "01":
        cluster.start_node(node, METHOD, "--join-timeout=6", "--out=own")
    commands.wait_for_log("0", "paused")
    cluster.kill_parties(COORDINATOR)
    release_node_0(commands)
    local = sparsemesh.run(runtime="inline", nodes=2, lam=0.05)
    for index, node in enumerate("01"):
        assert commands.wait_for_exit(node) == 1
        log = commands.read_log(node)
        assert re.search("no message from the coordinator .* within 6 s", log)
        assert "error message" not in log
        path = commands.directory / "own" / f"node-{node}-coefficients.csv"
        coef = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)
        np.testing.assert_allclose(coef, local.coef[index], rtol=0, atol=1e-12)


@pytest.mark.slow
def test_a_coordinator_of_a_different_job_gets_no_result_and_leaves_the_nodes_running(commands):
    graph_file = commands.directory / "graph.edgelist"
    graph_file.write_text("0 1\n1 2\n")
    problem = {"topology": graph_file, "lam": 0.05, "nodes": 3}
    cluster = ManualCluster(commands, "012")
    cluster.start_coordinator(*format_flags(problem), METHOD)
    for node in "012":
        cluster.start_node(node, METHOD)
    commands.wait_for_log("0", "paused")
    cluster.kill_parties(COORDINATOR)
    release_node_0(commands)
    commands.wait_for_log("0", "reporting its estimate")

    def assert_refused(options, message):
        cluster.start_coordinator(*format_flags(problem | options), METHOD)
        assert commands.wait_for_exit(COORDINATOR) == 2
        assert message in commands.read_log(COORDINATOR)
        assert not list(commands.directory.glob("*/result.json"))

    assert_refused({"lam": 0.1}, "already holds a run (run.json)")
    assert_refused({"lam": 0.1, "out": "other"}, "is running a job with different options")
    graph_file.write_text("0 1\n1 2\n2 0\n")
    assert_refused({"out": "other"}, "or a different graph")
    graph_file.write_text("0 1\n1 2\n")
    cluster.start_coordinator(*format_flags(problem), METHOD)
    assert_equals_local_run(cluster.wait_for_result(), **problem)


def test_a_node_that_has_not_started_takes_the_new_job(commands):
    cluster = ManualCluster(commands, "01")
    cluster.start_coordinator("--nodes=2", "--lam=0.2", "--features=30")
    cluster.start_node("0")
    commands.wait_for_log("0", "table description")
    cluster.kill_parties(COORDINATOR)
    cluster.start_coordinator("--nodes=2", "--lam=0.05")
    cluster.start_node("1")
    assert_equals_local_run(cluster.wait_for_result(), nodes=2, lam=0.05)


def test_a_finished_result_is_not_replaced_even_beside_the_same_job_s_manifest(commands, tmp_path):
    cluster = ManualCluster(commands, "012")
    start_paused_run(cluster)
    shutil.copy(tmp_path / "result" / "run.json", tmp_path)
    release_node_0(commands)
    cluster.wait_for_result()
    stored = (tmp_path / "result" / "result.json").read_bytes()
    for _ in ("without the manifest", "with it"):
        cluster.restart_parties(COORDINATOR)
        assert commands.wait_for_exit(COORDINATOR) == 2
        assert "already holds a result" in commands.read_log(COORDINATOR)
        shutil.copy(tmp_path / "run.json", tmp_path / "result")
    assert (tmp_path / "result" / "result.json").read_bytes() == stored


SITE_OPTIONS = {"target": "outcome", "topology": "line", "lam": 0.02, "polish": False}
SITE_FLAGS = ["--own-data", "--nodes=3", "--target=outcome", "--topology=line", "--no-polish"]


def start_checkpointed_run(commands, lam=0.02):
    """Returns once node 0 has paused."""
    write_site_files(commands.directory / "sites", "012")
    cluster = ManualCluster(commands, "012")
    cluster.start_coordinator(*SITE_FLAGS, f"--lam={lam}", "--checkpoint-every=4", METHOD)
    for node in "012":
        cluster.start_node(node, METHOD, "--data=sites", "--state-directory=state")
    commands.wait_for_log("0", "paused")
    return cluster


def list_checkpoints(commands, node):
    """Returns the paths by round."""
    paths = (commands.directory / "state" / f"node-{node}").glob("checkpoints/*.msgpack")
    return {int(path.name.partition("-")[0]): path for path in paths}


def list_common_rounds(commands):
    return sorted(set.intersection(*(set(list_checkpoints(commands, node)) for node in "012")))


def finish_restarted_run(cluster, **options):
    """Returns the round that the nodes started from."""
    commands = cluster.commands
    (commands.directory / "no-pause").touch()
    cluster.restart_parties(*cluster.node_ids)
    result = cluster.wait_for_result()
    assert_equals_masked_run(result, data=commands.directory / "sites", **SITE_OPTIONS | options)
    assert not list((commands.directory / "state").rglob("*.msgpack"))
    (round,) = {commands.wait_for_log(node, r"starting at round (\d+)")[1] for node in "012"}
    return int(round)


@pytest.mark.parametrize("has_corrupt_file", [False, True])
@pytest.mark.slow_cases
def test_a_killed_cluster_resumes_from_the_last_common_round(commands, has_corrupt_file):
    cluster = start_checkpointed_run(commands)
    wait_until(lambda: len(list_common_rounds(commands)) == 2, "all nodes have two checkpoints")
    cluster.kill_parties(COORDINATOR, *"012")
    rounds = list_common_rounds(commands)
    if has_corrupt_file:
        list_checkpoints(commands, "1")[rounds.pop()].write_bytes(b"")
    cluster.restart_parties(COORDINATOR)
    assert finish_restarted_run(cluster) == rounds[-1] > 0


@pytest.mark.slow
def test_an_interrupted_cluster_resumes_its_search_for_lam(commands):
    cluster = start_checkpointed_run(commands, lam="bic")
    commands.processes[COORDINATOR].terminate()
    commands.wait_for_exit(COORDINATOR)
    release_node_0(commands)
    assert [commands.wait_for_exit(node) for node in "012"] == [0, 0, 0]
    stored = json.loads((commands.directory / "result" / "result.json").read_text())
    assert stored["status"] == "interrupted"
    cluster.restart_parties(COORDINATOR)
    assert finish_restarted_run(cluster, lam="bic") > 0


@pytest.mark.parametrize("change", ["data", "options", "lost_state"])
@pytest.mark.slow
def test_a_killed_cluster_starts_over_after_a_change(commands, change):
    cluster, options = start_checkpointed_run(commands), {}
    cluster.kill_parties(COORDINATOR, *"012")
    assert list_common_rounds(commands)
    if change == "data":  # with the same size and the same description
        path = commands.directory / "sites" / "2.csv"
        path.write_text(path.read_text().replace("7", "8", 1))
    elif change == "lost_state":
        shutil.rmtree(commands.directory / "state" / "node-1")
    if change == "options":
        options = {"lam": 0.03}
        flags = "--lam=0.03", "--checkpoint-every=3", "--overwrite"
        cluster.start_coordinator(*SITE_FLAGS, *flags, METHOD)
    else:
        cluster.restart_parties(COORDINATOR)
    assert finish_restarted_run(cluster, **options) == 0
