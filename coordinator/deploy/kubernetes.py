"""A Job and a Secret for each party. Shards and results are on a volume claim of the user's."""

import base64
import math
from collections.abc import Iterable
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
    escape_dollars,
    format_yaml,
)
from sparsemesh.node.keyring import COORDINATOR, SECRET_KEY_FILE, TRUSTED_KEYS_FILE

LIMITS = SchedulerLimits(max_total_bytes=2**20)  # of a ConfigMap
_APP = "sparsemesh"
# A party of the default job peaks at about 40 MiB, and a node holds a few copies of its rows.
_BASE_MEMORY_MIB, _ARRAY_COPIES = 96, 4
_CPU_REQUEST = "100m"
Manifest = dict[str, Any]


def render_files(deployment: Deployment) -> SchedulerFiles:
    coordinator = deployment.coordinator
    secrets = [
        _build_manifest("v1", "Secret", party.name)
        | {
            "data": _encode_files(
                deployment,
                (f"{party.key_directory}/{name}" for name in (SECRET_KEY_FILE, TRUSTED_KEYS_FILE)),
            )
        }
        for party in (coordinator, *deployment.nodes)
    ]
    job_files = _build_manifest("v1", "ConfigMap", "job")
    job_files["binaryData"] = _encode_files(deployment, coordinator.job_files)
    service = _build_manifest("v1", "Service", coordinator.name)
    service["spec"] = {"clusterIP": "None", "selector": _build_labels(coordinator.name)}
    jobs = [_build_job(deployment, party) for party in (coordinator, *deployment.nodes)]
    files = {
        "secrets.yaml": format_yaml(*secrets),
        "jobs.yaml": format_yaml(job_files, service, *jobs),
    }
    return SchedulerFiles(files, "kubectl create -f secrets.yaml -f jobs.yaml")


def _build_job(deployment: Deployment, party: Party) -> Manifest:
    is_coordinator, (uid, gid) = party is deployment.coordinator, deployment.user
    volumes = {"keys": {"secret": {"secretName": _format_name(party.name), "defaultMode": 0o440}}}
    mounts = [_build_mount("keys", party.key_directory)]
    if party.job_files:
        volumes["job"] = {"configMap": {"name": _format_name("job")}}
        mounts += [
            _build_mount("job", path, subPath=PurePosixPath(path).name) for path in party.job_files
        ]
    if claim_path := RESULTS_DIRECTORY if is_coordinator else party.shard:
        volumes["claim"] = {"persistentVolumeClaim": {"claimName": deployment.claim}}
        mounts.append(
            _build_mount("claim", claim_path, subPath=claim_path, readOnly=not is_coordinator)
        )
    memory_mib = _BASE_MEMORY_MIB + math.ceil(_ARRAY_COPIES * party.array_bytes / 2**20)
    container = {
        "name": _APP,
        "image": deployment.image,
        "imagePullPolicy": "IfNotPresent",
        "resources": {"requests": {"cpu": _CPU_REQUEST, "memory": f"{memory_mib}Mi"}},
        "securityContext": {
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    arguments = party.with_container_addresses(_format_name(COORDINATOR)).arguments
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "securityContext": {
            "runAsNonRoot": uid != 0,
            "runAsUser": uid,
            "runAsGroup": gid,
            "fsGroup": gid,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [
            container | {"args": list(map(escape_dollars, arguments)), "volumeMounts": mounts}
        ],
        "volumes": [{"name": name, **source} for name, source in volumes.items()],
    }
    if is_coordinator:
        pod["initContainers"] = [container | _build_results_initializer(deployment)]
    spec = {
        "backoffLimit": MAX_RESTARTS if deployment.restart and not is_coordinator else 0,
        "template": {"metadata": {"labels": _build_labels(party.name)}, "spec": pod},
    }
    return _build_manifest("batch/v1", "Job", party.name) | {"spec": spec}


def _build_results_initializer(deployment: Deployment) -> Manifest:
    """Returns the fields of a container that creates the results directory as the pod's user.

    The kubelet would create it as root, and `fsGroup` is not applied to most ReadWriteMany volumes.
    """
    path, (uid, gid) = f"{WORKDIR}/claim/{RESULTS_DIRECTORY}", deployment.user
    message = (
        f"sparsemesh: user {uid}:{gid} cannot write to {RESULTS_DIRECTORY}/ on the claim; "
        "create that directory with this owner, or deploy with the volume's owner as --user"
    )
    script = f'mkdir -p {path} && test -w {path} || {{ echo "{message}" >&2; exit 2; }}'
    return {
        "name": "create-results",
        "command": ["sh", "-c", script],
        "volumeMounts": [_build_mount("claim", "claim", readOnly=False)],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _build_mount(volume: str, path: str, **overrides: Any) -> Manifest:
    return {"name": volume, "mountPath": f"{WORKDIR}/{path}", "readOnly": True, **overrides}


def _encode_files(deployment: Deployment, paths: Iterable[str]) -> dict[str, str]:
    files = (deployment.directory / path for path in paths)
    return {file.name: base64.b64encode(file.read_bytes()).decode() for file in files}


def _build_manifest(version: str, kind: str, component: str) -> Manifest:
    metadata = {"name": _format_name(component), "labels": _build_labels(component)}
    return {"apiVersion": version, "kind": kind, "metadata": metadata}


def _format_name(component: str) -> str:
    return f"{_APP}-{component}"


def _build_labels(component: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": _APP, "app.kubernetes.io/component": component}
