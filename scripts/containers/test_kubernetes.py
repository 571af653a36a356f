import os
import shutil
import uuid

import pytest
from cluster_support import (
    PAUSING_METHOD,
    assert_equals_local_run,
    format_flags,
    load_only_result,
    wait_until,
    write_sites,
)
from kubernetes_cluster import start_cluster

from sparsemesh.coordinator.deploy.deployment import IMAGE_USER

CREATE_COMMAND = "create --validate=strict --warnings-as-errors -f secrets.yaml -f jobs.yaml"
SERVICE = "sparsemesh-coordinator"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def worker(cluster, engine):
    with cluster.start_worker(engine):
        yield


@pytest.fixture
def namespace(cluster):
    """A new current namespace that enforces the `restricted` pod security standard."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    cluster.run_kubectl(f"create namespace {name}")
    cluster.run_kubectl(f"label namespace {name} pod-security.kubernetes.io/enforce=restricted")
    cluster.run_kubectl(f"config set-context test --namespace={name}")
    yield name
    print(cluster.run_kubectl("get pods -o wide"))
    print(cluster.run_kubectl("get events --field-selector=type=Warning"))
    print(cluster.run_kubectl("logs --prefix -l app.kubernetes.io/name=sparsemesh", status=None))
    cluster.run_kubectl("delete jobs --all")


@pytest.fixture
def volume(cluster, namespace, tmp_path):
    """The directory of a ReadWriteMany claim to which `fsGroup` does not apply. Root owns it."""
    directory = tmp_path / "volume"
    directory.mkdir(0o755)
    access, size = {"accessModes": ["ReadWriteMany"]}, {"storage": "1Gi"}
    spec = access | {"capacity": size, "hostPath": {"path": str(directory)}}
    cluster.create_object("PersistentVolume", namespace, spec)
    spec = access | {"resources": {"requests": size}, "volumeName": namespace}
    cluster.create_object("PersistentVolumeClaim", "sparsemesh", spec)
    return directory


def count_pods(cluster, phase):
    return cluster.run_kubectl(f"get pods -o name --field-selector=status.phase={phase}").count(
        "pod/"
    )


def test_an_api_server_accepts_the_manifests_and_their_pods(cluster, namespace, deploy, tmp_path):
    options = [*format_flags(write_sites(tmp_path)), f"--method={PAUSING_METHOD}"]
    print(cluster.run_kubectl("version"))
    cluster.run_kubectl(CREATE_COMMAND, cwd=deploy("kubernetes", *options))
    wait_until(lambda: count_pods(cluster, "Pending") == 5, "the pods are admitted", interval=1)
    assert cluster.run_kubectl("get pods -o jsonpath={..qosClass}").split() == ["Burstable"] * 5


@pytest.mark.usefixtures("worker")
def test_pods_equal_a_local_run(cluster, namespace, volume, deploy, tmp_path):
    options = write_sites(tmp_path)
    directory = deploy("kubernetes", *format_flags(options))
    shutil.copytree(directory / "shards", volume / "shards")
    for path in (volume, *volume.rglob("*")):
        os.chown(path, *IMAGE_USER)
    cluster.run_kubectl(CREATE_COMMAND, cwd=directory)
    cluster.publish_service(namespace, SERVICE)
    wait_until(lambda: count_pods(cluster, "Succeeded") == 5, "all pods succeed", interval=1)
    assert_equals_local_run(load_only_result(volume), **options)


@pytest.mark.usefixtures("worker")
def test_an_unwritable_claim_is_named_and_timed_out_nodes_are_retried(cluster, volume, deploy):
    directory = deploy("kubernetes", "--nodes=1", "--join-timeout=1")
    cluster.run_kubectl(CREATE_COMMAND, cwd=directory)
    wait_until(lambda: count_pods(cluster, "Failed") >= 3, "node 0 fails twice", interval=1)
    messages = cluster.run_kubectl("get pods -o jsonpath={..terminated.message}")
    assert "user 10001:10001 cannot write to results/ on the claim" in messages
    assert not any(volume.iterdir())
