"""The automatic step size of the gradient-based methods."""

import math

from sparsemesh.arrays import Floats
from sparsemesh.methods.base import Local, Method

# Tuned over the built-in graph families: the best step grows as the root of the spectral gap.
_STEP_FACTOR, _TRACKING_FACTOR = 0.65, 1.0


def choose_step_size(local: Local, stability_limit: float) -> float:
    """Balance descent against mixing, below `stability_limit` / the largest Lipschitz constant."""
    lipschitz, mean_curvature = local.smoothness()
    gap = local.links.constants.metropolis_range[0] or math.inf
    return min(stability_limit / lipschitz, _STEP_FACTOR * math.sqrt(gap) / mean_curvature)


def choose_tracking_step(local: Local) -> float:
    """A tracked gradient lags by the mixing time, so the stable step falls with the gap."""
    lipschitz, mean_curvature = local.smoothness()
    gap = local.links.constants.metropolis_range[0] or math.inf
    return min(0.5 / lipschitz, _TRACKING_FACTOR * gap / mean_curvature)


class DiminishingMethod(Method):
    """Its step halves after `decay` steps, and falls as 1/steps. It is exact only in the limit."""

    uses_metropolis_range = True

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        self.first_step, self.step_count = local.options.step or choose_step_size(local, 0.5), 0
        self.decay = local.options.get_parameter("decay", 50.0)

    def take_step(self, point: Floats, gradient: Floats) -> Floats:
        step = self.first_step / (1 + self.step_count / self.decay)
        self.step_count += 1
        return self.local.prox(point - step * gradient, step)
