"""Options of the generated problem."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from sparsemesh.config.limits import MAX_FEATURES, MAX_NODES
from sparsemesh.config.option import Options, define_option, format_flag
from sparsemesh.errors import InputError

DEFAULT_NODES = 20
_NUMBER_LIST = "NUMBER,..."


@dataclass(frozen=True, kw_only=True)
class SensorOptions(Options):
    """One node's values of the options that accept a list."""

    variance: float = define_option(1.0, "", above=0, maximum=1e100)
    correlation: float = define_option(0.1, "", above=-1, below=1)
    noise: float = define_option(1.0, "", minimum=0)
    noise_law: str = define_option("normal", "", choices=("normal", "t2", "cauchy"))
    flip: float = define_option(0.05, "", minimum=0, maximum=1)


@dataclass(frozen=True, kw_only=True)
class ProblemOptions(Options):
    """Generated problem (from a list of values, each node draws its own)"""

    nodes: int | None = define_option(
        None,
        f"Number of nodes: {DEFAULT_NODES} unless the data or graph determines it.",
        minimum=1,
        maximum=MAX_NODES,
    )
    rows: int = define_option(100, "Measurements at each node.", minimum=1)
    features: int = define_option(100, "Length of the signal.", minimum=1, maximum=MAX_FEATURES)
    sparsity: int = define_option(10, "Non-zero entries of the signal, each ±1.", minimum=1)
    covariates: str = define_option(
        "normal",
        "A t copula joins the features in pairs, with uniform or (heavy) t₂ margins.",
        choices=("normal", "t-copula", "heavy-t-copula"),
    )
    variance: float | str = define_option(
        SensorOptions.variance, "Variance of each feature.", metavar=_NUMBER_LIST
    )
    correlation: float | str = define_option(
        SensorOptions.correlation, "Correlation of adjacent features.", metavar=_NUMBER_LIST
    )
    noise: float | str = define_option(
        SensorOptions.noise, "Scale of the noise added before the sign.", metavar=_NUMBER_LIST
    )
    noise_law: str = define_option(
        SensorOptions.noise_law, "Its distribution: normal, t2 or cauchy.", metavar="NAME,..."
    )
    flip: float | str = define_option(
        SensorOptions.flip, "The probability that a sign is flipped.", metavar=_NUMBER_LIST
    )
    reversed: float = define_option(
        0.0, "The fraction of nodes that negate every sign.", metavar="SHARE", minimum=0, maximum=1
    )
    bits: int = define_option(1, "Bits of each reading.", minimum=1, maximum=4)
    dither: float = define_option(0.0, "Deviation of each reading's known threshold.", minimum=0)
    offset: float = define_option(0.0, "Deviation of each node's unknown offset.", minimum=0)
    seed: int = define_option(
        0, "Seeds the data, the graph and the faults.", minimum=0, below=2**53
    )

    def __post_init__(self) -> None:
        for option_field in fields(SensorOptions):
            values = self.parse_sensor_values(option_field.name)
            normalized = values[0] if len(values) == 1 else ",".join(map(str, values))
            object.__setattr__(self, option_field.name, normalized)
        super().__post_init__()
        if self.sparsity > self.features:
            raise InputError(f"--sparsity {self.sparsity} exceeds --features {self.features}")

    def parse_sensor_values(self, name: str) -> list[Any]:
        """Validate field `name` of `SensorOptions`: a value, a list or comma-separated text."""
        raw = getattr(self, name)
        if raw is getattr(SensorOptions, name):
            return [raw]
        if isinstance(raw, str):
            raw = [item.strip() for item in raw.split(",")]
        values = list(raw) if isinstance(raw, Iterable) else [raw]
        if not values:
            raise InputError(f"{format_flag(name)} needs at least one value")
        return [getattr(SensorOptions(**{name: value}), name) for value in values]
