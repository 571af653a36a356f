import signal

import pytest
from cluster_support import (
    PAUSING_METHOD,
    SPARSEMESH,
    assert_equals_local_run,
    assert_pooled_solution,
    find_free_port,
    format_flags,
)

import sparsemesh
from sparsemesh.node.keyring import COORDINATOR, format_party_name, make_keys

PROBLEM = {"nodes": 3, "topology": "line", "lam": 0.05}


@pytest.fixture
def start_party(commands, tmp_path):
    """Starts the coordinator, or the node of that index, on loopback with keys."""
    make_keys(tmp_path / "keys", [COORDINATOR, *map(format_party_name, "012")])
    address = f"127.0.0.1:{find_free_port()}"

    def start_party(party, *options):
        if party == COORDINATOR:
            role = ["coordinator", f"--bind={address}", "--out=result"]
        else:
            role = ["node", f"--id={party}", f"--coordinator={address}"]
        commands.start_process(party, *SPARSEMESH, *role, "--keys=keys", *options)

    return start_party


def test_nodes_start_first_and_take_their_ids_from_the_task_index(commands, tmp_path):
    address = f"localhost:{find_free_port()}"
    for index, variable in enumerate(("SLURM_PROCID", "JOB_COMPLETION_INDEX")):
        node = ["node", "--insecure", f"--coordinator={address}"]
        commands.start_process(variable, "env", f"{variable}={index}", *SPARSEMESH, *node)
    options = ["--insecure", f"--bind={address}", "--nodes=2", "--out=result"]
    commands.start_process(COORDINATOR, *SPARSEMESH, "coordinator", *options)
    assert [commands.wait_for_exit(name) for name in commands.processes] == [0, 0, 0]
    assert_equals_local_run(sparsemesh.load(tmp_path / "result"), nodes=2)


def test_a_killed_node_rejoins_at_a_new_address(start_party, commands, tmp_path):
    start_party(COORDINATOR, *format_flags(PROBLEM), f"--method={PAUSING_METHOD}", "--restart")
    for node in "012":
        start_party(node, f"--method={PAUSING_METHOD}")
    commands.wait_for_log("0", "paused")
    commands.processes["1"].kill()
    commands.wait_for_exit("1")
    start_party("1", f"--method={PAUSING_METHOD}")
    commands.processes["0"].send_signal(signal.SIGUSR1)
    assert commands.wait_for_exit(COORDINATOR) == 0
    assert_pooled_solution(sparsemesh.load(tmp_path / "result"), **PROBLEM)


def test_an_absent_node_is_named_and_may_still_join(start_party, commands, tmp_path):
    problem = PROBLEM | {"topology": "ring"}
    for node in "01":
        start_party(node, f"--method={PAUSING_METHOD}")
    start_party(
        COORDINATOR,
        *format_flags(problem),
        f"--method={PAUSING_METHOD}",
        "--restart",
        "--join-timeout=5",
    )
    commands.wait_for_log(COORDINATOR, "starting without node '2'")
    commands.wait_for_log("0", "paused")
    start_party("2", f"--method={PAUSING_METHOD}")
    commands.wait_for_log("2", "loaded")  # it has connected to node 0, which is still paused
    commands.processes["0"].send_signal(signal.SIGUSR1)
    assert commands.wait_for_exit(COORDINATOR) == 0
    result = sparsemesh.load(tmp_path / "result")
    assert_pooled_solution(result, **problem)
    assert "refused" not in commands.read_log("0")


def test_the_coordinator_cannot_make_a_node_load_code(start_party, commands, tmp_path):
    (tmp_path / "method.py").write_text(
        "from sparsemesh.methods.admm import Admm\nprint('the file ran', flush=True)\n"
    )
    start_party(COORDINATOR, "--nodes=1", "--method=method.py:Admm")
    start_party("0", "--supervised")
    assert commands.wait_for_exit(COORDINATOR) == 2
    assert "only if given that --method itself" in commands.read_log(COORDINATOR)
    assert commands.wait_for_exit("0") == 0
    assert "the file ran" not in commands.read_log("0")


@pytest.mark.parametrize("options", [[], ["--supervised"]])
def test_a_node_times_out_without_a_coordinator(start_party, commands, options):
    start_party("0", "--join-timeout=0.1", *options)
    assert commands.wait_for_exit("0") == 1
    assert "received no message from the coordinator" in commands.read_log("0")


def test_a_hub_raises_its_limit_of_open_files(commands, tmp_path):
    """A hub takes three descriptors for each neighbor, and about 15 besides."""
    address, problem = f"127.0.0.1:{find_free_port()}", {"nodes": 7, "topology": "star", "lam": 0.1}
    low_limit = ["sh", "-c", 'ulimit -Sn 24 && exec "$@"', "sh"]
    for index in range(7):
        node = ["node", f"--id={index}", "--insecure", f"--coordinator={address}"]
        commands.start_process(f"node-{index}", *low_limit, *SPARSEMESH, *node)
    options = ["--insecure", f"--bind={address}", "--out=result", *format_flags(problem)]
    commands.start_process(COORDINATOR, *SPARSEMESH, "coordinator", *options)
    assert commands.wait_for_exit(COORDINATOR) == 0
    assert_equals_local_run(sparsemesh.load(tmp_path / "result"), **problem)
