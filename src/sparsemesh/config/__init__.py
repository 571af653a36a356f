"""Every option of a run. Nothing here imports numpy, so that `--help` is quick."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sparsemesh.config.compatibility import iter_conflicts
from sparsemesh.config.graph import GraphOptions
from sparsemesh.config.links import FaultOptions, TimingOptions
from sparsemesh.config.model import ModelOptions
from sparsemesh.config.penalty import PenaltyOptions
from sparsemesh.config.problem import ProblemOptions
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.config.runtime import OutputOptions, RuntimeOptions
from sparsemesh.config.solver import SolverOptions
from sparsemesh.errors import InputError

USER_CODE_OPTIONS = ("method", "objective", "penalty")  # each may be FILE.py:NAME
_FILE_OPTIONS = ("config", "scenario")


@dataclass(frozen=True, kw_only=True)
class Settings(
    ProblemOptions,
    ReadingOptions,
    GraphOptions,
    ModelOptions,
    PenaltyOptions,
    SolverOptions,
    TimingOptions,
    FaultOptions,
    RuntimeOptions,
    OutputOptions,
):
    def __post_init__(self) -> None:
        super().__post_init__()
        if conflict := next(iter_conflicts(self), None):
            raise InputError(conflict)

    @property
    def allows_refit(self) -> bool:
        """The refit chooses its own features and loss, which would override other choices."""
        is_plain = self.objective == "squared" and self.has_plain_penalty
        return self.refit == "auto" and self.tol > 0 and is_plain

    @property
    def survives_restarts(self) -> bool:
        """Whether a job can go on when a node returns from a crash. A mask's key would be lost."""
        is_tolerant = self.method == "admm" and self.on_loss != "retry"
        return is_tolerant and not self.secure_aggregation and not isinstance(self.tau, str)

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> "Settings":
        """Build from `options`, which override the TOML files in `config` and `scenario`."""
        layers = [read_toml(options[key]) for key in _FILE_OPTIONS if options.get(key)]
        layers.append({key: value for key, value in options.items() if key not in _FILE_OPTIONS})
        values = dict(_normalize_option(*item) for layer in layers for item in layer.items())
        if values.get("directed") is True:
            values.setdefault("method", "tree")  # ADMM needs two-way links
        if values.get("node_intercepts") is True and values.get("intercept") is None:
            values["intercept"] = True
        if values.get("dither") and not values.get("data"):
            values.setdefault("threshold_column", "threshold")
        settings = cls(**values)
        if (shape := settings.parsed_signal_shape) and "features" not in values:
            return replace(settings, features=math.prod(shape))
        return settings


def read_toml(path: str | Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error


def _normalize_option(name: str, value: Any) -> tuple[str, Any]:
    """Map `max-rounds` and `no_intercept` style keys to a field name and its value."""
    names = Settings.__dataclass_fields__
    name = name.replace("-", "_")
    if name in names:
        return name, value
    if name.removeprefix("no_") in names and isinstance(value, bool):
        return name.removeprefix("no_"), not value
    from difflib import get_close_matches

    hint = "".join(f"; did you mean {match}?" for match in get_close_matches(name, names, 1))
    raise InputError(f"there is no option {name!r}{hint}")
