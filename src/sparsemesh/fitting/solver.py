"""The interface that a job solves its problems through."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.fitting.path import PathPoint, RegularizationPath
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.statistics import GlobalStatistics
from sparsemesh.protocol.aggregation import Aggregator


@dataclass
class JobContext:
    aggregator: Aggregator
    settings: Settings
    # Returns the first iterates (nodes, columns), given a method's `default_init`.
    get_start: Callable[[Problem, str], Floats]
    on_idle: Callable[[], None]  # see `Aggregator.iterate_until`
    statistics: GlobalStatistics | None = None
    notes: set[str] = field(default_factory=set)  # for the user


class SolverResult(NamedTuple):
    beta: Floats  # (nodes, columns), or (1, columns) if all nodes have the same
    solved_by: str  # iterates or aggregation
    point: PathPoint | None = None  # of the exact solution, where a check found it
    extra_sums: Floats | None = None  # of `Problem.compute_extra_sums`, where a check took them
    root_beta: Floats | None = None  # (columns,) the root's row of `beta`, if it was broadcast

    @property
    def durable_beta(self) -> Floats:
        """`beta`, or in its place a value that a node can recover after a crash."""
        return self.beta if self.root_beta is None else self.root_beta[None]


class Solver(ABC):
    needs_statistics = False  # whether it needs the set-up sum even for a given λ

    def __init__(self, context: JobContext) -> None:
        self.context = context

    @abstractmethod
    def score_path(self, problem: Problem, path: RegularizationPath) -> None:
        """Extend `path` until it is complete."""

    @abstractmethod
    def solve_problem(self, problem: Problem, lam: float, tolerance: float) -> SolverResult:
        """Return once every node is proven within `tolerance` of the solution."""
