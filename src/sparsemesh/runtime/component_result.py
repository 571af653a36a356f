"""How a run ended for those nodes of a block that were in one connected component."""

from dataclasses import dataclass

from sparsemesh.arrays import Floats, Ints
from sparsemesh.fitting.fit_result import FitResult
from sparsemesh.runtime.trace import Costs


@dataclass
class ComponentResult:
    nodes: Ints
    first_node: int  # of the whole component
    component_size: int
    rounds: int
    fit: FitResult
    network_seconds: float | None = None
    trace: Floats | None = None
    costs: list[Costs] | None = None  # with `trace`: the whole block's, after each round
