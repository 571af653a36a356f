"""The scheduler-independent description of a job. Paths are relative to its directory."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from sparsemesh.config.limits import MAX_PROCESSES
from sparsemesh.node.keyring import COORDINATOR

# As in the Dockerfile.
IMAGE_USER, WORKDIR = (10001, 10001), "/job"
RESULTS_DIRECTORY = "results"
MAX_RESTARTS = 3


class Party(NamedTuple):
    """The coordinator or one node, and the files that it may read."""

    name: str  # valid as a host name, which an id need not be
    arguments: list[str]
    key_directory: str
    job_files: list[str]
    array_bytes: int  # a node's rows, or the estimates that the coordinator collects
    shard: str | None = None

    @property
    def files(self) -> list[str]:
        return [*self.job_files, *([self.shard] if self.shard else [])]

    def with_container_addresses(self, coordinator: str = COORDINATOR) -> "Party":
        """Adds the address arguments for a container network. `coordinator` is a host name."""
        connect = [] if self.name == COORDINATOR else [f"--coordinator={coordinator}"]
        return self._replace(arguments=[*self.arguments, "--bind=0.0.0.0", *connect])


@dataclass(frozen=True)
class Deployment:
    directory: Path
    coordinator: Party
    nodes: list[Party]
    restart: bool
    image: str
    user: tuple[int, int]
    claim: str


class SchedulerLimits(NamedTuple):
    """What a scheduler accepts. The sizes apply to the files in `job/`."""

    max_nodes: int = MAX_PROCESSES
    max_file_bytes: float = math.inf
    max_total_bytes: float = math.inf


class SchedulerFiles(NamedTuple):
    files: dict[str, str]
    start_command: str  # run in the deployment's directory


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def format_yaml(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def escape_dollars(text: str) -> str:
    """Docker and Kubernetes expand a single $ as a variable."""
    return text.replace("$", "$$")
