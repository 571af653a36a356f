import base64
import ipaddress
import shlex
import subprocess

import networkx as nx
import pytest
import yaml
from click.testing import CliRunner
from cluster_support import (
    SPARSEMESH,
    assert_equals_local_run,
    find_free_port,
    format_flags,
    load_only_result,
    run_command,
    write_sites,
)

from sparsemesh.cli.deploy import command
from sparsemesh.config import Settings
from sparsemesh.config.limits import MAX_PROCESSES
from sparsemesh.errors import InputError


@pytest.fixture
def deploy(tmp_path):
    def write_deployment(scheduler, *options):
        arguments = [scheduler, f"--out={tmp_path / 'a $job'}", *options]
        CliRunner().invoke(command, arguments, standalone_mode=False, catch_exceptions=False)
        return tmp_path / "a $job"

    return write_deployment


def test_the_written_commands_give_a_local_runs_result(deploy, commands, tmp_path):
    """Slurm's task script, run without Slurm."""
    options = write_sites(tmp_path)
    directory, address = deploy("slurm", *format_flags(options)), f"127.0.0.1:{find_free_port()}"
    subprocess.run(["bash", "-n", directory / "job.sbatch"], check=True, timeout=60)
    # The script's own --bind is meant for a cluster; the last one takes precedence.
    on_loopback = tmp_path / "sparsemesh"
    on_loopback.write_text(f'#!/bin/sh\nexec {shlex.join(SPARSEMESH)} "$@" --bind=127.0.0.1\n')
    on_loopback.chmod(0o700)
    commands.directory = directory
    for index in range(4):
        task = [f"SPARSEMESH={on_loopback}", f"SLURM_PROCID={index}", "bash", "node.sh", address]
        commands.start_process(f"task-{index}", "env", *task)
    job = ["--config=job/job.toml", "--keys=keys", f"--bind={address}"]
    commands.start_process("coordinator", *SPARSEMESH, "coordinator", *job)
    assert commands.wait_for_exit("coordinator") == 0
    assert_equals_local_run(load_only_result(directory), **options)


def test_compose_gives_each_node_only_its_own_shard_and_key(deploy, tmp_path):
    directory = deploy("compose", *format_flags(write_sites(tmp_path)))
    services = yaml.safe_load((directory / "docker-compose.yml").read_text())["services"]
    mounts = {name: [entry["source"] for entry in services[name]["volumes"]] for name in services}
    assert mounts["node-2"] == ["./keys/node-north", "./shards/2.shard"]
    all_sources = [source for sources in mounts.values() for source in sources]
    assert len(set(all_sources)) == len(all_sources)
    assert all((directory / source).exists() for source in all_sources)
    assert "--id=$$HOME 'a'" in services["node-0"]["command"]
    assert not any(
        entry["user"].startswith("0:") or "ports" in entry for entry in services.values()
    )


def test_a_swarm_gives_each_secret_to_one_service(deploy):
    directory = deploy("swarm", "--nodes=3")
    stack = yaml.safe_load((directory / "stack.yml").read_text())
    used = [
        entry["source"] for service in stack["services"].values() for entry in service["secrets"]
    ]
    assert sorted(used) == sorted(stack["secrets"])
    assert all((directory / secret["file"]).is_file() for secret in stack["secrets"].values())


def test_a_second_swarm_deployment_reuses_no_secret_or_config_name(deploy):
    names = []
    for _ in range(2):
        stack = yaml.safe_load((deploy("swarm", "--overwrite") / "stack.yml").read_text())
        names.append({*stack["secrets"], *stack["configs"]})
    assert len(names[0]) == len(names[1]) > 0
    assert names[0].isdisjoint(names[1])


def test_a_large_swarm_has_an_address_for_each_task_and_engine(deploy):
    directory = deploy("swarm", "--nodes=260", "--topology=ring")
    stack = yaml.safe_load((directory / "stack.yml").read_text())
    (config,) = stack["networks"]["default"]["ipam"]["config"]
    assert ipaddress.ip_network(config["subnet"]).num_addresses > 2 * MAX_PROCESSES + 5


@pytest.mark.parametrize(("scheduler", "node_count"), [("compose", 999), ("slurm", 2001)])
def test_too_many_nodes_are_refused(deploy, tmp_path, scheduler, node_count):
    with pytest.raises(InputError, match=f"at most {node_count - 1:,} can be deployed"):
        deploy(scheduler, f"--nodes={node_count}", "--topology=ring")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("scheduler", "limit"), [("swarm", 511_999), ("kubernetes", 1_048_576)])
def test_an_oversized_graph_file_is_refused_until_compressed(deploy, tmp_path, scheduler, limit):
    graph = nx.cycle_graph(3)
    graph.graph["description"] = "x" * limit
    for name in ("ring.graphml", "ring.graphml.gz"):
        nx.write_graphml(graph, tmp_path / name)
    directory = deploy(scheduler, f"--topology={tmp_path / 'ring.graphml.gz'}")
    with pytest.raises(InputError, match=rf"job/graph\.graphml .* accepts {limit:,}; compress"):
        deploy(scheduler, f"--topology={tmp_path / 'ring.graphml'}", "--overwrite")
    assert (directory / "job" / "graph.graphml.gz").exists()


def test_srun_survives_a_failed_host(deploy):
    lines = (deploy("slurm") / "job.sbatch").read_text().splitlines()
    (srun,) = (line for line in lines if line.startswith("srun "))
    assert "#SBATCH --no-kill" in lines
    assert "--no-kill" in srun.split()


def load_pod_specs(directory):
    manifests = yaml.safe_load_all((directory / "jobs.yaml").read_text())
    return [job["spec"]["template"]["spec"] for job in manifests if job["kind"] == "Job"]


def test_kubernetes_requests_memory_for_a_nodes_rows(deploy):
    pods = load_pod_specs(deploy("kubernetes", "--nodes=2", "--rows=131072", "--features=1000"))
    coordinator, *nodes = (pod["containers"][0]["resources"]["requests"] for pod in pods)
    assert all(requests["cpu"] for requests in (coordinator, *nodes))
    assert int(coordinator["memory"].removesuffix("Mi")) < 1000
    assert [int(requests["memory"].removesuffix("Mi")) > 1000 for requests in nodes] == [True] * 2


def test_kubernetes_creates_the_results_directory_as_the_pods_user(deploy, tmp_path):
    coordinator, *nodes = load_pod_specs(deploy("kubernetes", "--nodes=2"))
    (initializer,) = coordinator["initContainers"]
    (mount,) = initializer["volumeMounts"]
    command = [word.replace(mount["mountPath"], "claim") for word in initializer["command"]]
    (tmp_path / "claim").touch()  # not a directory, so not even root can write below it
    assert "cannot write to results/" in run_command(*command, cwd=tmp_path, status=2)
    (tmp_path / "claim").unlink()
    run_command(*command, cwd=tmp_path)
    assert (tmp_path / "claim" / "results").is_dir()
    assert not any("initContainers" in node for node in nodes)


def test_kubernetes_keeps_secrets_apart_from_jobs(deploy):
    directory = deploy("kubernetes", "--nodes=3")
    secret = base64.b64encode((directory / "keys/node-1/secret.key").read_bytes()).decode()
    secrets = yaml.safe_load_all((directory / "secrets.yaml").read_text())
    secret_names = [
        entry["metadata"]["name"] for entry in secrets if secret in entry["data"].values()
    ]
    assert secret_names == ["sparsemesh-node-1"]
    assert secret not in (directory / "jobs.yaml").read_text()
    assert not any(path.stat().st_mode & 0o077 for path in directory.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("scheduler", "options", "restart"),
    [("compose", [], True), ("compose", ["--no-restart"], False), ("slurm", [], False)],
)
def test_the_job_keeps_its_options(deploy, scheduler, options, restart):
    directory = deploy(scheduler, "--nodes=3", "--lam=1e-07", "--crash=1@5", *options)
    job = Settings.from_options({"config": directory / "job" / "job.toml"})
    assert (job.nodes, job.lam, job.crash, job.restart) == (3, 1e-7, ("1@5",), restart)


def test_only_a_deployment_is_overwritten_and_its_results_stay(deploy, tmp_path):
    directory = deploy("compose", "--nodes=3")
    (directory / "results" / "earlier").mkdir()
    with pytest.raises(InputError, match="add --overwrite"):
        deploy("compose")
    deploy("compose", "--nodes=2", "--overwrite")
    assert sorted(path.name for path in directory.glob("keys/node-*")) == ["node-0", "node-1"]
    assert (directory / "results" / "earlier").exists()
    (directory / "job" / "job.toml").unlink()
    with pytest.raises(InputError, match="is not empty"):
        deploy("compose", "--overwrite")


def test_bad_data_is_refused_before_anything_is_written(deploy, tmp_path):
    (tmp_path / "sites").mkdir()
    (tmp_path / "sites" / "a.csv").write_text("x,y\n1,1\n2,0\n")
    (tmp_path / "sites" / "b.csv").write_text("z,y\n1,1\n2,0\n")
    with pytest.raises(InputError, match=r"b\.csv"):
        deploy("compose", f"--data={tmp_path / 'sites'}")
    assert [path.name for path in tmp_path.iterdir()] == ["sites"]
