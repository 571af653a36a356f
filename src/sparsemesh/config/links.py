"""Options of emulated link timing and faults."""

from dataclasses import dataclass

from sparsemesh.config.option import Options, define_option

# The options that a graph file may set for each edge.
LINK_ATTRIBUTES = ("latency", "jitter", "bandwidth")


@dataclass(frozen=True, kw_only=True)
class TimingOptions(Options):
    """Network time (a virtual clock; nothing sleeps)"""

    latency: float | str | None = define_option(
        None, "One-way delay of each link; ms unless a unit is given.", metavar="TIME", minimum=0
    )
    jitter: float | str | None = define_option(
        None, "Maximum random addition to each delay.", metavar="TIME", minimum=0
    )
    bandwidth: float | str | None = define_option(
        None, "Rate of each link; Mbit/s unless a unit is given.", metavar="RATE", above=0
    )
    uplink: float | str | None = define_option(
        None, "Rate that all of a node's links share.", metavar="RATE", above=0
    )
    slow: tuple[str, ...] = define_option(
        (), "Nodes that take this long to prepare each message.", metavar="NODES=TIME"
    )
    step_time: float | str | None = define_option(
        None,
        "Time that any node takes to prepare a message; 1ms with stragglers or no lock step.",
        metavar="TIME",
        above=0,
    )
    stragglers: str | None = define_option(
        None, "This share of steps takes FACTOR times as long.", metavar="P:FACTOR"
    )
    schedule: str = define_option(
        "synchronous",
        "Whether a node waits for its neighbors' steps.",
        choices=("synchronous", "asynchronous"),
    )
    mtu: int | None = define_option(
        None,
        "Split messages into packets, which are counted and lost one by one.",
        metavar="BYTES",
        minimum=16,
    )
    energy_per_byte: float | None = define_option(
        None, "Energy to send one byte; each node reports its total.", metavar="JOULES", minimum=0
    )


@dataclass(frozen=True, kw_only=True)
class FaultOptions(Options):
    """Emulated faults"""

    loss: float = define_option(0.0, "Probability that a message is lost.", minimum=0, below=1)
    burst: int = define_option(1, "Length of each loss burst, in rounds.", minimum=1, maximum=10**6)
    loss_by_distance: bool = define_option(
        False, "--loss is that of the longest link, and falls with the square of the length."
    )
    false_nodes: str | None = define_option(
        None, "Nodes that send noise in place of their iterates.", metavar="NODES"
    )
    link_probability: float = define_option(
        1.0, "Probability that a link is up in a round.", above=0, maximum=1
    )
    on_loss: str = define_option(
        "auto",
        "Retransmit a lost iterate, or continue without it. auto is skip for admm.",
        choices=("auto", "retry", "skip"),
    )
    churn: str | None = define_option(
        None,
        "In each round, each node crashes with probability P, and returns ROUNDS later.",
        metavar="P:ROUNDS",
    )
    crash: tuple[str, ...] = define_option(
        (), "Nodes that fail, and return at END if it is given.", metavar="NODES@ROUND[:END]"
    )
    sleep: tuple[str, ...] = define_option(
        (), "Nodes that neither send nor receive until END.", metavar="NODES@ROUND:END"
    )
    cut: tuple[str, ...] = define_option((), "A link that goes down.", metavar="A,B@ROUND[:END]")
    partition: tuple[str, ...] = define_option(
        (), "Nodes that are disconnected from the rest.", metavar="NODES@ROUND[:END]"
    )
