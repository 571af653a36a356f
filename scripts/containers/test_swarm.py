"""Always on engines of its own, as it must not make the user's join a swarm."""

import contextlib
import socket

from cluster_support import (
    assert_equals_local_run,
    format_flags,
    load_only_result,
    wait_until,
    write_sites,
)
from engine import start_private_engine
from image import IMAGE, build_image
from namespaces import create_linked_hosts, require_programs


@contextlib.contextmanager
def create_swarm(engine_count):
    """Yields the engines; the first is the manager, and has this machine's host name."""
    require_programs("docker", "dockerd")
    with contextlib.ExitStack() as stack:
        hosts = stack.enter_context(create_linked_hosts(engine_count))
        for index, host in enumerate(hosts[1:]):
            host.run("hostname", f"worker{index}")
        manager, *workers = (stack.enter_context(start_private_engine(host)) for host in hosts)
        manager.run_docker("swarm", "init", f"--advertise-addr={hosts[0].address}")
        token = manager.run_docker("swarm", "join-token", "--quiet", "worker")
        for worker in workers:
            worker.run_docker("swarm", "join", f"--token={token}", hosts[0].address)
        yield manager, *workers


def deploy_stack(manager, directory):
    options = ["--resolve-image=never", "--prune", "-c", "stack.yml"]
    manager.run_docker("stack", "deploy", *options, "sparsemesh", cwd=directory)


def list_tasks(manager, template):
    return manager.run_docker("stack", "ps", "--no-trunc", f"--format={template}", "sparsemesh")


def wait_for_tasks(manager, state, task_count):
    try:
        wait_until(
            lambda: list_tasks(manager, "{{.CurrentState}}").count(state) == task_count,
            f"{task_count} tasks are {state}",
            seconds=240,
            interval=1,
        )
    except AssertionError:
        print(list_tasks(manager, "{{.Name}} on {{.Node}}: {{.CurrentState}} {{.Error}}"))
        raise


def test_a_stack_and_its_replacement_run_over_two_engines(deploy, tmp_path):
    options = write_sites(tmp_path)
    directory = deploy("swarm", *format_flags(options))
    with create_swarm(2) as (manager, worker):
        build_image(manager, online=False)
        manager.run_docker("save", f"--output={tmp_path / 'image.tar'}", IMAGE)
        worker.run_docker("load", f"--input={tmp_path / 'image.tar'}")
        deploy_stack(manager, directory)
        wait_for_tasks(manager, "Complete", 5)
        placements = map(str.split, list_tasks(manager, "{{.Name}} {{.Node}}").splitlines())
        assert {host for task, host in placements if "node" in task} == {
            socket.gethostname(),
            "worker0",
        }
        assert_equals_local_run(load_only_result(directory), **options)

        (first_result,) = (directory / "results").iterdir()
        first_result.rename(tmp_path / "first-result")
        deploy_stack(manager, deploy("swarm", "--nodes=3", "--overwrite"))
        wait_for_tasks(manager, "Complete", 8)  # four earlier tasks remain in the history
        assert "node-3" not in manager.run_docker("stack", "services", "sparsemesh")
    assert_equals_local_run(load_only_result(directory), nodes=3)


def test_more_tasks_than_a_default_subnet_holds_get_addresses(deploy):
    """The engine is drained, so none runs. A task is Pending only once it has an address."""
    directory = deploy("swarm", "--nodes=260", "--topology=ring")
    with create_swarm(1) as (manager,):
        manager.run_docker("node", "update", "--availability=drain", socket.gethostname())
        deploy_stack(manager, directory)
        wait_for_tasks(manager, "Pending", 261)
