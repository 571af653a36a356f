"""A stack for a Docker swarm. Keys are distributed as secrets, and the job's files as configs."""

import hashlib
import socket
from pathlib import PurePosixPath
from typing import Any

from sparsemesh.coordinator.deploy.deployment import (
    MAX_RESTARTS,
    RESULTS_DIRECTORY,
    WORKDIR,
    Deployment,
    Party,
    SchedulerFiles,
    SchedulerLimits,
    format_yaml,
)
from sparsemesh.coordinator.deploy.docker import build_base_service, build_mount
from sparsemesh.node.keyring import SECRET_KEY_FILE, TRUSTED_KEYS_FILE

# The documented size of a config; recent engines accept twice as much.
LIMITS = SchedulerLimits(max_file_bytes=500 * 1024 - 1)
# An overlay's default /24 has 253 free addresses. Each task takes one, and so does each engine.
_MAX_DEFAULT_SUBNET_TASKS = 253 // 2
# Docker advises against subnets larger than /24 only for services with virtual IPs.
_LARGE_SUBNET = "10.213.0.0/19"


def render_files(deployment: Deployment) -> SchedulerFiles:
    coordinator, version = deployment.coordinator, _compute_version(deployment)
    services = {coordinator.name: _build_service(deployment, coordinator, version, restart=False)}
    services[coordinator.name]["volumes"] = [
        build_mount(str(deployment.directory), RESULTS_DIRECTORY, read_only=False)
    ]
    # The coordinator must run on the host that has the results directory.
    constraint = f"node.hostname == {socket.gethostname()}"
    services[coordinator.name]["deploy"]["placement"] = {"constraints": [constraint]}
    for node in deployment.nodes:
        services[node.name] = _build_service(deployment, node, version, deployment.restart)
    parties = [coordinator, *deployment.nodes]
    network: dict[str, Any] = {"driver": "overlay", "internal": True}
    if len(parties) > _MAX_DEFAULT_SUBNET_TASKS:
        network["ipam"] = {"config": [{"subnet": _LARGE_SUBNET}]}
    document = {
        "version": "3.8",
        "services": services,
        "networks": {"default": network},
        "secrets": {
            name: {"file": path}
            for party in parties
            for name, path in _list_key_files(party, version).items()
        },
        "configs": {
            name: {"file": path} for name, path in _list_job_files(coordinator, version).items()
        },
    }
    return SchedulerFiles(
        {"stack.yml": format_yaml(document)}, "docker stack deploy --prune -c stack.yml sparsemesh"
    )


def _compute_version(deployment: Deployment) -> str:
    """Returns a suffix for the names of secrets and configs, which a swarm cannot update.

    It is a digest of the nodes' public keys, which are new in each deployment.
    """
    path = deployment.directory / deployment.coordinator.key_directory / TRUSTED_KEYS_FILE
    return hashlib.sha256(path.read_bytes()).hexdigest()[:8]


def _build_service(
    deployment: Deployment, party: Party, version: str, restart: bool
) -> dict[str, Any]:
    uid, gid = map(str, deployment.user)

    def build_private_mounts(files: dict[str, str]) -> list[dict[str, Any]]:
        return [
            {"source": name, "target": f"{WORKDIR}/{path}", "uid": uid, "gid": gid, "mode": 0o400}
            for name, path in files.items()
        ]

    policy = {"condition": "on-failure", "max_attempts": MAX_RESTARTS}
    return build_base_service(deployment, party) | {
        "secrets": build_private_mounts(_list_key_files(party, version)),
        "configs": build_private_mounts(_list_job_files(party, version)),
        "volumes": [build_mount(str(deployment.directory), party.shard)] if party.shard else [],
        # Peers connect to a task directly, so it needs no virtual IP.
        "deploy": {
            "endpoint_mode": "dnsrr",
            "restart_policy": policy if restart else {"condition": "none"},
        },
    }


def _list_key_files(party: Party, version: str) -> dict[str, str]:
    return {
        f"{party.name}-{name}-{version}": f"{party.key_directory}/{name}"
        for name in (SECRET_KEY_FILE, TRUSTED_KEYS_FILE)
    }


def _list_job_files(party: Party, version: str) -> dict[str, str]:
    return {f"{PurePosixPath(path).name}-{version}": path for path in party.job_files}
