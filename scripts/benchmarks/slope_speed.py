"""CPU time of `sparsemesh.slope.solve` against sortedl1, at the same duality gap.

Both get one thread and the same column-major X, sortedl1's native layout. For every problem
sortedl1 is given its fastest settings and the loosest tolerance that reaches the gap.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
from common import FIRST_SEED, print_table, select_cases
from sortedl1 import Slope
from threadpoolctl import threadpool_limits

from sparsemesh import slope
from sparsemesh.arrays import Floats

GAP = 1e-6
SHAPES = [(500, 1_000), (2_000, 4_000), (2_000, 20_000)]
# Each is a fraction of the smallest penalty that gives the zero vector.
PENALTY_FRACTIONS = [0.3, 0.05]
REPEATS = 3
MIN_TOTAL_SECONDS = 0.1
SORTEDL1_TOLERANCES = [3 * GAP, GAP, GAP / 10]
# All use its hybrid solver, which is faster than its FISTA. The first is reliable on every design.
SORTEDL1_SETTINGS = [
    {"hybrid_cd_type": "permuted", "screening": "strong", "update_clusters": False},
    {"hybrid_cd_type": "permuted", "screening": "strong", "update_clusters": True},
    {"hybrid_cd_type": "permuted", "screening": "none", "update_clusters": False},
    {"hybrid_cd_type": "cyclical", "screening": "strong", "update_clusters": False},
    {"hybrid_cd_type": "cyclical", "screening": "none", "update_clusters": False},
]


def make_independent_design(noise: Floats, rng: np.random.Generator) -> Floats:
    return noise


def make_autoregressive_design(noise: Floats, rng: np.random.Generator) -> Floats:
    for column in range(1, noise.shape[1]):
        noise[:, column] = 0.8 * noise[:, column - 1] + 0.6 * noise[:, column]
    return noise


def make_equicorrelated_design(noise: Floats, rng: np.random.Generator) -> Floats:
    return np.sqrt(0.7) * noise + np.sqrt(0.3) * rng.standard_normal((len(noise), 1))


DESIGNS = {
    "Gaussian": make_independent_design,
    "AR(1), 0.8": make_autoregressive_design,
    "Equicorrelated, 0.3": make_equicorrelated_design,
}


def make_data(design: str, n: int, p: int) -> tuple[Floats, Floats]:
    """n/20 coefficients of ±1, and noise with a third of the signal's standard deviation."""
    rng = np.random.default_rng(FIRST_SEED)
    X = np.asfortranarray(DESIGNS[design](rng.standard_normal((p, n)).T, rng))
    signal = X[:, rng.choice(p, n // 20, replace=False)] @ np.resize([1.0, -1.0], n // 20)
    return X, signal + signal.std() / 3 * rng.standard_normal(n)


def time_fit(fit: Callable[[], Floats]) -> tuple[float, Floats]:
    """The minimum CPU time of one call, repeated for MIN_TOTAL_SECONDS, and its result."""
    times: list[float] = []
    while sum(times) < MIN_TOTAL_SECONDS:
        start_time = time.process_time()
        coef = fit()
        times.append(time.process_time() - start_time)
    return min(times), coef


def fit_sparsemesh(X: Floats, y: Floats, weights: Floats) -> Floats:
    return slope.solve(X, y, weights, tol=GAP).coef


def fit_sortedl1(X: Floats, y: Floats, model: Slope) -> Floats:
    return model.fit(X, y).coef_


def tune_sortedl1(X: Floats, y: Floats, weights: Floats) -> Callable[[], Floats]:
    converged_fits, max_iter = [], Slope().max_iter
    for settings in SORTEDL1_SETTINGS:
        for tol in SORTEDL1_TOLERANCES:
            model = Slope(weights, fit_intercept=False, tol=tol, max_iter=max_iter, **settings)
            fit = partial(fit_sortedl1, X, y, model)
            seconds, coef = time_fit(fit)
            if slope.duality_gap(X, y, coef, weights) <= GAP:
                converged_fits.append((seconds, fit))
                # Limit the iterations of later settings: some are many times slower.
                max_iter = min(max_iter, 2 * model.n_iter_ + 10)
                break
            if model.n_iter_ >= max_iter:
                break
    return min(converged_fits, key=lambda timed_fit: timed_fit[0])[1]


def compare_solvers(X: Floats, y: Floats, penalty_fraction: float) -> list[str]:
    unit_weights = slope.bh_weights(X.shape[1])
    weights = penalty_fraction * slope.dual_norm(y @ X / len(y), unit_weights) * unit_weights
    fits = [partial(fit_sparsemesh, X, y, weights), tune_sortedl1(X, y, weights)]
    timings = [[time_fit(fit) for fit in fits] for _ in range(REPEATS)]
    sparsemesh_run, sortedl1_run = (
        min(runs, key=lambda run: run[0]) for runs in zip(*timings, strict=True)
    )
    return [
        str(np.count_nonzero(sparsemesh_run[1])),
        *(f"{1e3 * seconds:.1f}" for seconds, _ in (sparsemesh_run, sortedl1_run)),
        *(
            f"{slope.duality_gap(X, y, coef, weights):.0e}"
            for _, coef in (sparsemesh_run, sortedl1_run)
        ),
        f"{sortedl1_run[0] / sparsemesh_run[0]:.1f}×",
    ]


def iter_rows() -> Iterator[list]:
    for design, (n, p) in product(DESIGNS, select_cases(SHAPES, 1)):
        X, y = make_data(design, n, p)
        for fraction in select_cases(PENALTY_FRACTIONS, 1):
            yield [design, f"{n:,} × {p:,}", str(fraction), *compare_solvers(X, y, fraction)]


def main() -> None:
    columns = ["Design", "n × p", "λ/λmax", "Non-zeros", "`solve`, ms", "sortedl1, ms"]
    columns += ["`solve` gap", "sortedl1 gap", "Speed-up"]
    with threadpool_limits(1):
        print_table(columns, iter_rows())
