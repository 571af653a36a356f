"""The unit of work of an experiment: all arms of one case, on one seed."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from sparsemesh.arrays import Floats

OptionValues: TypeAlias = dict[str, Any]  # by option name; not yet converted or validated
Arms: TypeAlias = dict[str, OptionValues]  # by arm name: the options that the arm overrides


@dataclass(frozen=True)
class Task:
    """Self-contained, so that a worker on another machine can measure it."""

    options: OptionValues
    arms: Arms
    seed: int
    signals: Floats | None = None  # (nodes, features): a window of a recording

    @property
    def run_options(self) -> OptionValues:
        return self.options | {"seed": self.seed}
