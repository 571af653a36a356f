import contextlib
import json
import os
import shutil

from cluster_support import (
    PAUSING_METHOD,
    assert_equals_local_run,
    assert_pooled_solution,
    format_flags,
    load_only_result,
    wait_until,
    write_sites,
)
from image import IMAGE, ROOT

PROBLEM = {"nodes": 4, "topology": "ring", "lam": 0.05}
# Without the second flag, Compose stops the run when any container exits, even with status 0.
EXIT_STATUS_FLAGS = ["--exit-code-from=coordinator", "--abort-on-container-failure"]
IP_ADDRESS_TEMPLATE = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"


@contextlib.contextmanager
def open_project(engine, directory, *down_options):
    try:
        yield lambda *arguments, **options: engine.run_compose(directory, *arguments, **options)
    except BaseException:
        print(engine.run_compose(directory, "logs", "--tail=20", status=None))
        raise
    finally:
        engine.run_compose(
            directory, "down", "--volumes", "--remove-orphans", "--timeout=1", *down_options
        )


def get_container_id(compose, service):
    return compose("ps", "--all", "--quiet", service).strip()


def test_the_image_is_small_and_not_root(engine):
    assert engine.run_docker("run", "--rm", "--entrypoint=id", IMAGE, "-u") == "10001"
    size, base = (
        int(engine.inspect_object(name, "{{.Size}}")) for name in (IMAGE, engine.env["BASE"])
    )
    print(f"the image adds {(size - base) / 1e6:.0f} MB to its base")
    assert size - base < 150e6


def test_the_image_has_the_packages_for_masked_sums(engine):
    job = ["run", "--nodes=5", "--secure-aggregation"]
    assert "converged" in engine.run_docker("run", "--rm", "--network=none", IMAGE, *job)


def test_the_committed_file_runs_in_a_fresh_copy(engine, tmp_path):
    clone = tmp_path / "sparsemesh-test"
    shutil.copytree(ROOT, clone, symlinks=True, ignore=shutil.ignore_patterns(".*"))
    shutil.rmtree(clone / "results", ignore_errors=True)
    shutil.copy(ROOT / ".dockerignore", clone)
    owner = os.getuid() or 1234
    os.chown(clone / "docker-compose.yml", owner, -1)
    # Under a new name, so that Compose must build the image itself.
    with open_project(
        engine.with_env(SPARSEMESH_IMAGE=f"{IMAGE}-fresh"), clone, "--rmi=all"
    ) as compose:
        compose("up")
        assert (
            engine.inspect_object(get_container_id(compose, "coordinator"), "{{.State.ExitCode}}")
            == "0"
        )
        assert_equals_local_run(load_only_result(clone), nodes=5)
        for flags in (EXIT_STATUS_FLAGS, ["--exit-code-from=coordinator"]):
            (clone / "results" / "compose" / "result.json").unlink()
            compose("up", *flags)
            assert load_only_result(clone).status == "converged"
    assert {(clone / name).stat().st_uid for name in ("results", "results/compose")} == {owner}


def test_a_one_shot_service_does_not_stop_the_run(engine, deploy):
    directory = deploy("compose", *format_flags(PROBLEM))
    override = {"services": {"one-shot": {"image": IMAGE, "entrypoint": ["true"]}}}
    (directory / "docker-compose.override.yml").write_text(json.dumps(override))
    with open_project(engine, directory) as compose:
        assert "one-shot-1 exited with code 0" in compose("up", *EXIT_STATUS_FLAGS)
    assert_equals_local_run(load_only_result(directory), **PROBLEM)


def test_a_containers_limits_are_read(engine):
    container = ["run", "--rm", "--network=none", "--memory=256m", "--cpus=0.5"]
    job = ["run", "--nodes=10", "--rows=10000", "--features=1000"]
    assert "its cgroup allows 0.2" in engine.run_docker(*container, IMAGE, *job, status=2)
    script = "from sparsemesh.runtime.capacity import get_cpu_limit; print(get_cpu_limit())"
    assert engine.run_docker(*container, "--entrypoint=python", IMAGE, "-c", script) == "0.5"


def test_twenty_generated_nodes_equal_a_local_run(engine, deploy):
    directory = deploy("compose", "--nodes=20")
    with open_project(engine, directory) as compose:
        compose("up", "--exit-code-from=coordinator")
    assert_equals_local_run(load_only_result(directory), nodes=20)


def test_each_node_sees_only_its_own_shard_and_key(engine, deploy, tmp_path):
    options = write_sites(tmp_path)
    directory = deploy("compose", *format_flags(options))
    with open_project(engine, directory) as compose:
        compose("up", "--exit-code-from=coordinator")
        listing = compose(
            "--progress=quiet", "run", "--rm", "--entrypoint=find", "node-2", "-type", "f"
        )
    assert_equals_local_run(load_only_result(directory), **options)
    expected_files = [
        "./keys/node-north/secret.key",
        "./keys/node-north/trusted.keys",
        "./shards/2.shard",
    ]
    assert sorted(listing.split()) == expected_files


def test_a_killed_container_rejoins_at_a_new_address(engine, deploy):
    directory = deploy("compose", *format_flags(PROBLEM), f"--method={PAUSING_METHOD}")
    with open_project(engine, directory) as compose:
        compose("up", "--detach")
        wait_until(lambda: "paused" in compose("logs", "node-0"), "node 0 is in mid-run")
        container_id = get_container_id(compose, "node-2")
        before = engine.inspect_object(container_id, IP_ADDRESS_TEMPLATE)
        engine.run_docker("kill", container_id)
        # Another container takes its address meanwhile.
        compose("run", "--detach", "--entrypoint=sleep", "node-3", "300")
        engine.run_docker("start", container_id)
        after = engine.inspect_object(container_id, IP_ADDRESS_TEMPLATE)
        engine.run_docker("kill", "--signal=USR1", get_container_id(compose, "node-0"))
        assert engine.run_docker("wait", get_container_id(compose, "coordinator")) == "0"
    print(f"node 2 moved from {before} to {after}")
    assert before != after != ""
    result = load_only_result(directory)
    assert [(event["kind"], event["nodes"]) for event in result.events] == [("joined", ["2"])]
    assert_pooled_solution(result, **PROBLEM)


def test_the_engine_restarts_a_node_that_dies(engine, deploy):
    directory = deploy("compose", *format_flags(PROBLEM), f"--method={PAUSING_METHOD}")
    with open_project(engine, directory) as compose:
        compose("up", "--detach")
        wait_until(lambda: "paused" in compose("logs", "node-0"), "node 0 is in mid-run")
        container_id = get_container_id(compose, "node-2")
        # From inside, as the engine does not restart what it was told to kill.
        engine.run_docker("exec", container_id, "sh", "-c", "kill -TERM 1", status=None)
        engine.run_docker("kill", "--signal=USR1", get_container_id(compose, "node-0"))
        assert engine.run_docker("wait", get_container_id(compose, "coordinator")) == "0"
        assert engine.inspect_object(container_id, "{{.RestartCount}}") == "1"
    assert_pooled_solution(load_only_result(directory), **PROBLEM)


def test_a_node_that_never_arrives_is_named(engine, deploy):
    directory = deploy("compose", *format_flags(PROBLEM), "--join-timeout=15", "--patience=2")
    with open_project(engine, directory) as compose:
        present = ["coordinator", "node-0", "node-1", "node-3"]
        log = compose("up", *EXIT_STATUS_FLAGS, *present, status=3)
    assert "starting without node '2': did not join within 15 s" in log
    result = load_only_result(directory)
    print(f"partial after {result.seconds:.0f} s")
    assert (result.status, result.lost) == ("partial", ["2"])
