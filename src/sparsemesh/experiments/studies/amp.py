"""AMP for SLOPE on Gaussian designs: iteration counts against FISTA and ISTA; state evolution."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields

import numpy as np

from sparsemesh import slope
from sparsemesh.arrays import Floats
from sparsemesh.config.option import Options, define_option
from sparsemesh.errors import InputError
from sparsemesh.experiments.studies.options import split_options
from sparsemesh.experiments.studies.scores import Record
from sparsemesh.experiments.task import Arms, OptionValues, Task
from sparsemesh.slope.admissible import require_admissible

_ACCURACIES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
_MAX_ITERATIONS = 10_000
_PREDICTED_ITERATIONS = 15


@dataclass(frozen=True, kw_only=True)
class GaussianOptions(Options):
    rows: int = define_option(500, "Rows of X, whose entries are N(0, 1/rows).", minimum=1)
    features: int = define_option(1000, "Length of the signal.", minimum=1)
    density: float = define_option(
        0.1, "The fraction of its entries that are N(0, 1).", above=0, maximum=1
    )
    noise: float = define_option(0.2, "The noise's standard deviation.", above=0)
    threshold: float = define_option(0.6, "α, as a multiple of the weights.", above=0)
    slope_q: float = define_option(
        0.1, "Level of the Benjamini–Hochberg weights.", above=0, below=1
    )

    @property
    def alpha(self) -> Floats:
        return self.threshold * slope.bh_weights(self.features, self.slope_q)


def validate_gaussian_case(options: OptionValues, arms: Arms) -> None:
    model, unknown_options = split_options(GaussianOptions, options)
    if unknown_options:
        known_names = ", ".join(field.name for field in fields(model))
        raise InputError(
            f"there is no option {min(unknown_options)!r} in this kind of study, only {known_names}"
        )
    require_admissible(model.alpha, model.rows / model.features)


def measure_iterations(task: Task) -> list[Record]:
    """Iterations to each accuracy. All methods solve for the λ of AMP's fixed point."""
    model = GaussianOptions(**task.options)
    X, y, _ = _generate_problem(model, task.seed)
    amp_iterates: list[Floats] = []
    lam = slope.amp(X, y, model.alpha, callback=amp_iterates.append).lam
    solution = slope.solve(X, y, lam / model.rows, tol=1e-10).coef
    step = 1 / float(np.linalg.eigvalsh(X @ X.T if len(X) < X.shape[1] else X.T @ X)[-1])
    iterates: dict[str, Iterable[Floats]] = {
        "AMP": amp_iterates,
        "FISTA": _iter_proximal_gradient(X, y, lam, step, momentum=True),
        "FISTA with restarts": _iter_proximal_gradient(
            X, y, lam, step, momentum=True, restarts=True
        ),
        "ISTA": _iter_proximal_gradient(X, y, lam, 1.9 * step),  # stable up to 2
    }
    return [
        Record(arm, accuracy, {"iterations": count})
        for arm, arm_iterates in iterates.items()
        for accuracy, count in _count_iterations(arm_iterates, solution).items()
    ]


def measure_state_evolution(task: Task) -> list[Record]:
    model = GaussianOptions(**task.options)
    X, y, signal = _generate_problem(model, task.seed)
    count, amp_iterates = _PREDICTED_ITERATIONS, list[Floats]()
    slope.amp(X, y, model.alpha, tol=0, max_iterations=count, callback=amp_iterates.append)
    amp_iterates += amp_iterates[-1:] * (count - len(amp_iterates))
    delta = model.rows / model.features
    prediction = slope.state_evolution(
        model.alpha, signal, delta, model.noise, iterations=count, samples=30_000, seed=task.seed
    )
    errors = {
        "observed": np.mean((np.array(amp_iterates) - signal) ** 2, axis=1),
        "predicted": prediction.errors,
    }
    return [
        Record(arm, iteration, {"mse": float(error)})
        for arm, arm_errors in errors.items()
        for iteration, error in enumerate(arm_errors, 1)
    ]


def _generate_problem(model: GaussianOptions, seed: int) -> tuple[Floats, Floats, Floats]:
    """The design X (rows, features), the response y (rows,) and the signal (features,)."""
    rng = np.random.default_rng([seed, 1])  # independent of state evolution's stream
    X = rng.standard_normal((model.rows, model.features)) / math.sqrt(model.rows)
    signal = rng.standard_normal(model.features)
    signal *= rng.random(model.features) < model.density
    return X, X @ signal + model.noise * rng.standard_normal(model.rows), signal


def _iter_proximal_gradient(
    X: Floats, y: Floats, lam: Floats, step: float, momentum: bool = False, restarts: bool = False
) -> Iterator[Floats]:
    """Iterates of ISTA, or with `momentum` of FISTA; `restarts` adds gradient restarts."""
    beta = extrapolated = np.zeros(X.shape[1])
    t = 1.0
    for _ in range(_MAX_ITERATIONS):
        previous = beta
        beta = slope.prox(extrapolated + step * ((y - X @ extrapolated) @ X), step * lam)
        yield beta
        if not momentum or (restarts and (extrapolated - beta) @ (beta - previous) > 0):
            t = 1.0
        next_t = (1 + math.sqrt(1 + 4 * t**2)) / 2
        extrapolated, t = beta + (t - 1) / next_t * (beta - previous), next_t


def _count_iterations(iterates: Iterable[Floats], solution: Floats) -> dict[float, int | None]:
    """The first iteration within each mean squared distance of `solution`, or None."""
    counts: dict[float, int | None] = dict.fromkeys(_ACCURACIES)
    for count, beta in enumerate(iterates, 1):
        distance = np.mean((beta - solution) ** 2)
        for accuracy in _ACCURACIES:
            if counts[accuracy] is None and distance <= accuracy:
                counts[accuracy] = count
        if all(counts.values()):
            break
    return counts
