"""What a job ends with."""

from dataclasses import dataclass, field
from typing import Any

from sparsemesh.arrays import Array, Bools, Floats


@dataclass
class FitResult:
    """In the data's units. Arrays have a row for each node of the block, unless stated."""

    status: str
    lam: float | None
    coef: Floats
    intercept: Floats
    solved_by: str = "aggregation"
    details: dict[str, Any] = field(default_factory=dict)  # the same at every node
    node_details: dict[str, Array] = field(default_factory=dict)
    feature_scales: Floats | None = None  # (features,) pooled standard deviations, if summed
    warning_codes: list[str] = field(default_factory=list)  # about the whole fit
    node_warnings: dict[str, Bools] = field(default_factory=dict)  # by code
