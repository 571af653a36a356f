"""The service settings that Compose and a swarm share."""

from typing import Any

from sparsemesh.coordinator.deploy.deployment import WORKDIR, Deployment, Party, escape_dollars


def build_base_service(deployment: Deployment, party: Party) -> dict[str, Any]:
    return {
        "image": escape_dollars(deployment.image),
        "command": list(map(escape_dollars, party.with_container_addresses().arguments)),
        "user": "{}:{}".format(*deployment.user),
        "read_only": True,
        "cap_drop": ["ALL"],
    }


def build_mount(root: str, path: str, read_only: bool = True) -> dict[str, Any]:
    source, target = escape_dollars(f"{root}/{path}"), f"{WORKDIR}/{path}"
    return {"type": "bind", "source": source, "target": target, "read_only": read_only}
