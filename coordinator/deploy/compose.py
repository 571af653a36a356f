"""One container for each party, on one Docker engine."""

from typing import Any

from sparsemesh.coordinator.deploy.deployment import (
    MAX_RESTARTS,
    RESULTS_DIRECTORY,
    Deployment,
    Party,
    SchedulerFiles,
    SchedulerLimits,
    format_yaml,
)
from sparsemesh.coordinator.deploy.docker import build_base_service, build_mount

# Docker documents a bridge as unstable from 1,000 containers; one is the coordinator.
LIMITS = SchedulerLimits(max_nodes=998)


def render_files(deployment: Deployment) -> SchedulerFiles:
    coordinator = deployment.coordinator
    services = {coordinator.name: _build_service(deployment, coordinator)}
    services[coordinator.name]["volumes"].append(
        build_mount(".", RESULTS_DIRECTORY, read_only=False)
    )
    restart = f"on-failure:{MAX_RESTARTS}" if deployment.restart else "no"
    for node in deployment.nodes:
        services[node.name] = _build_service(deployment, node) | {"restart": restart}
    document = {"services": services, "networks": {"default": {"internal": True}}}
    return SchedulerFiles({"docker-compose.yml": format_yaml(document)}, "docker compose up")


def _build_service(deployment: Deployment, party: Party) -> dict[str, Any]:
    return build_base_service(deployment, party) | {
        "security_opt": ["no-new-privileges:true"],
        "volumes": [build_mount(".", path) for path in (party.key_directory, *party.files)],
    }
