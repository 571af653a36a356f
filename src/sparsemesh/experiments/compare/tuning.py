"""`--tune`: the same search gives each method its best `step` or `tau` on one problem."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsemesh.config.solver import SOLVERS
from sparsemesh.data.shard import Shard
from sparsemesh.experiments.compare.convergence import ConvergenceMeter
from sparsemesh.experiments.compare.reference import (
    ReferenceSolution,
    build_scaled_design_matrices,
)
from sparsemesh.runtime.plan import Plan

# Powers of two, in units of the data's mean curvature or its inverse; the likeliest come first.
_EXPONENTS = sorted(range(-11, 6), key=lambda exponent: abs(exponent + 3))
_REFINEMENT_FACTORS = 2**0.5, 2**0.25, 2**0.125
_MAX_TRIAL_ROUNDS = 1000


class Score(NamedTuple):
    """The lower is the better."""

    rounds: float = math.inf  # until the accuracy holds
    final_distance: float = math.inf  # if it never does


def tune_method(
    plan: Plan, shards: Sequence[Shard], reference: ReferenceSolution, accuracy: float
) -> dict[str, float]:
    """Return the best option and its value; nothing if it is given, or the default is best."""
    settings, spec = plan.settings, SOLVERS.get(plan.settings.method)
    names = [name for name in ("step", "tau") if not spec or name in spec.options]
    if not names or any(getattr(settings, name) for name in names):
        return {}
    designs = build_scaled_design_matrices(settings, shards)[1]
    curvature = float(np.mean([x.column_squares.mean() / x.row_count for x in designs])) or 1.0

    def score_options(options: dict, cutoff: float) -> Score:
        meter = ConvergenceMeter(reference, accuracy, cutoff=min(cutoff, _MAX_TRIAL_ROUNDS))
        history = meter.measure_inline(replace(plan, settings=replace(settings, **options)), shards)
        if sample := history.find_settled_sample(accuracy):
            return Score(sample.rounds)
        return Score() if history.failure else Score(math.inf, history.samples[-1].distance)

    default_score = score_options({}, math.inf)
    candidates: list[tuple[Score, dict[str, float]]] = [(default_score, {})]
    for name in names:
        unit, scores = curvature if name == "tau" else 1 / curvature, dict[float, Score]()
        for factor in (None, *_REFINEMENT_FACTORS):
            best = min(scores, key=scores.__getitem__, default=unit)
            values = [best * factor, best / factor] if factor else [unit * 2**x for x in _EXPONENTS]
            for value in values:
                value = float(f"{value:.3g}")
                scores[value] = score_options(
                    {name: value}, min([Score(), *scores.values()]).rounds
                )
                if len(scores) == 3 and set(scores.values()) == {default_score} != {Score()}:
                    break  # the method does not read this option
        candidates += [(score, {name: value}) for value, score in scores.items()]
    return min(candidates, key=lambda candidate: candidate[0])[1]
