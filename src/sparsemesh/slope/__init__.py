"""SLOPE, regression with the sorted-ℓ1 penalty J(β) = Σ wᵢ·|β|₍ᵢ₎, on one machine.

`solve` and `duality_gap` use the loss ‖y − Xβ‖²/2N, like the rest of sparsemesh. `amp`,
`state_evolution` and `calibrate` use ½‖y − Xβ‖², like AMP's theory, so their λ is N times larger.
"""

from sparsemesh.slope.admissible import is_admissible, noise_gain
from sparsemesh.slope.amp_iteration import AmpDivergedError
from sparsemesh.slope.evolution import Prediction, calibrate, state_evolution
from sparsemesh.slope.message_passing import AmpResult, amp
from sparsemesh.slope.optimality import duality_gap, is_subgradient
from sparsemesh.slope.solver import Solution, solve
from sparsemesh.slope.sorted_l1 import bh_weights, checked_weights, count_clusters, dual_norm, prox

__all__ = [
    "AmpDivergedError",
    "AmpResult",
    "Prediction",
    "Solution",
    "amp",
    "bh_weights",
    "calibrate",
    "checked_weights",
    "count_clusters",
    "dual_norm",
    "duality_gap",
    "is_admissible",
    "is_subgradient",
    "noise_gain",
    "prox",
    "solve",
    "state_evolution",
]
