"""When the root asks for a check, and whether iterating on is worth its cost."""

import math
from dataclasses import dataclass, field

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.protocol.neighborhood import GraphConstants

# The ratio of the error that a check finds to the root's estimate of its own, until one is
# measured. Tuned on the default problem and the built-in graph families.
_CORRECTION_FROM_CHANGES, _CORRECTION_FROM_DISTANCE = 1.7, 4.0
# Iterating is abandoned if the rest would take this many times the steps so far.
_MAX_REMAINING_RATIO = 3
_MIN_STEPS, _MAX_RATE = 3, 0.9999


@dataclass
class MonitorState:
    reference: Floats | None  # the solution, if the root already knows it
    correction: float
    # Since the last decision: the root's previous iterate, and its error or change in each step.
    previous: Floats | None = None
    samples: list[float] = field(default_factory=list)
    predicted_error: float = 0.0
    # The step and the error of the last failed check.
    check_step: int = 0
    check_error: float = 1.0


class ConvergenceMonitor:
    """Watches the root's own iterate, which costs no message. It only times the checks."""

    def __init__(
        self,
        constants: GraphConstants,
        metrics: Floats,
        reference: Floats | None,
        uptime: float = 1,
    ) -> None:
        """`uptime` is the share of steps in which a link is updated."""
        self._height, self._metrics = constants.height, metrics
        # What `admm` needs on well-conditioned data, tuned over the built-in graph families.
        self._steps_per_digit = (4 + 5 / math.sqrt(min(constants.spectral_gap, 1))) / 3 / uptime
        self.state = MonitorState(
            reference, _CORRECTION_FROM_CHANGES if reference is None else _CORRECTION_FROM_DISTANCE
        )

    def reset_samples(self) -> None:
        self.state.previous, self.state.samples = None, []

    def is_check_due(self, beta: Floats, step: int, tolerance: float) -> bool:
        """Take the root's `beta` (λ values, columns) after `step` steps."""
        state = self.state
        baseline = state.previous if state.reference is None else state.reference
        state.previous = beta
        if baseline is None:
            return False
        state.samples.append(compute_relative_norm(beta - baseline, baseline, self._metrics))
        if step < max(_MIN_STEPS, 1.125 * state.check_step):
            return False
        rate, error = self._estimate_rate(), state.samples[-1]
        if state.reference is None:
            error = max(error, rate * max(state.samples[-2:])) * rate / (1 - rate)
        # The nodes go on while the request travels down the tree.
        state.predicted_error = error * rate**self._height
        deadline = 2 * max(self._count_nominal_steps(tolerance), state.check_step)
        return state.correction * state.predicted_error <= tolerance or step >= deadline

    def record_error(self, error: float, step: int, tolerance: float) -> bool:
        """Take the error after `step` steps. Returns whether `tolerance` is too many steps away."""
        state = self.state
        rate = self._estimate_rate()
        if 0 < error < math.inf and step > state.check_step:
            overall = (error / state.check_error) ** (1 / (step - state.check_step))
            rate = min(max(rate, overall), _MAX_RATE)
            state.correction = max(1.5 * error / (state.predicted_error or 1e-300), 1)
        state.check_step, state.check_error = step, error or 1.0
        remaining = math.log(tolerance / error) / math.log(rate) if 0 < error < math.inf else 0
        spent = max(step, self._count_nominal_steps(tolerance))
        return remaining > _MAX_REMAINING_RATIO * spent

    def is_recheck_due(self, error: float, tolerance: float) -> bool:
        """Whether the steps taken during a failed check should have closed the gap."""
        return 0 < tolerance < error <= tolerance / self._estimate_rate() ** (2 * self._height)

    def _count_nominal_steps(self, tolerance: float) -> float:
        return self._steps_per_digit * max(-math.log10(tolerance), 2)

    def _estimate_rate(self) -> float:
        """Return the factor by which the error shrinks in a step, from the later samples."""
        samples, nominal = self.state.samples, 0.1 ** (1 / self._steps_per_digit)
        window = len(samples) // 2
        if window < 2 or not samples[-1 - window] > 0 or not samples[-1] < math.inf:
            return nominal
        rate = (samples[-1] / samples[-1 - window]) ** (1 / window)
        return min(max(rate, nominal), _MAX_RATE)


def compute_relative_norm(difference: Floats, beta: Floats, metrics: Floats) -> float:
    """Return the largest ‖difference‖/‖beta‖ over rows and `metrics`; 1 where only `beta` is 0."""
    weights = (metrics * metrics).T
    numerators, denominators = difference**2 @ weights, beta**2 @ weights
    denominators = np.where(denominators > 0, denominators, numerators + 1e-300)
    return math.sqrt((numerators / denominators).max())
