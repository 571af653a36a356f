"""Where a run happens, and where its result goes."""

from dataclasses import dataclass

from sparsemesh.config.option import Options, define_option


@dataclass(frozen=True, kw_only=True)
class RuntimeOptions(Options):
    """Runtime"""

    runtime: str = define_option(
        "processes", "One process per node, or all in this one.", choices=("processes", "inline")
    )
    workers: int | None = define_option(
        None,
        "Share the nodes among this many processes, in place of one each.",
        minimum=1,
        maximum=256,
    )
    transport: str | None = define_option(
        None, "ipc where the system has it; tcp is encrypted.", choices=("ipc", "tcp")
    )
    start_method: str | None = define_option(
        None, "How processes start: fork on Linux, else spawn.", choices=("fork", "spawn")
    )
    restart: bool = define_option(False, "Restart a node that exits, and wait for it.")
    patience: float = define_option(
        10.0, "Heartbeat timeout, after which a link is down.", metavar="SECONDS", minimum=0.5
    )
    join_timeout: float = define_option(
        120.0, "How long to wait for a node to start or return.", metavar="SECONDS", above=0
    )
    stall_timeout: float = define_option(
        3600.0, "Fail when no round ends for this long.", metavar="SECONDS", above=0
    )

    @property
    def has_node_processes(self) -> bool:
        return self.runtime == "processes" and not self.workers

    @property
    def heartbeat_timeout(self) -> float:
        """In seconds. The field is named `patience`, as the option and the stored key are."""
        return self.patience


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
    """Output"""

    out: str | None = define_option(None, "The result directory.", metavar="DIR")
    overwrite: bool = define_option(False, "Replace an earlier result in that directory.")
    trace: bool = define_option(False, "Also record every round's estimates.")
    checkpoint_every: int = define_option(
        500, "Rounds between checkpoints; 0 for none.", metavar="ROUNDS", minimum=0
    )
