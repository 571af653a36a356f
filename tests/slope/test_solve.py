import numpy as np
import pytest
from sklearn.linear_model import Lasso
from sortedl1 import Slope

from sparsemesh import slope
from sparsemesh.errors import InputError
from sparsemesh.slope.gram import solve_gram


def make_problem(n, p, correlation=0.0, lam_ratio=0.1, scale_decades=0.0):
    """`lam_ratio` is λ/λmax; the column scales span `scale_decades` powers of ten."""
    rng = np.random.default_rng(n + p)
    X = np.sqrt(1 - correlation) * rng.standard_normal((n, p))
    X += np.sqrt(correlation) * rng.standard_normal((n, 1))
    y = X[:, :6] @ [1, 1, 1, -1, -1, 2] + rng.standard_normal(n)
    X *= np.logspace(0, scale_decades, p)
    unit_weights = slope.bh_weights(p)
    return X, y, lam_ratio * slope.dual_norm(y @ X / n, unit_weights) * unit_weights


def fit_reference_slope(X, y, weights):
    model = Slope(lam=weights, fit_intercept=False, tol=1e-12, hybrid_cd_type="permuted")
    return model.fit(X, y).coef_


def compute_objective(X, y, beta, weights):
    return np.mean((y - X @ beta) ** 2) / 2 + np.sort(np.abs(beta))[::-1] @ weights


def solve_by_gram(X, y, weights, start=None):
    start = np.zeros(X.shape[1]) if start is None else start
    return solve_gram(X.T @ X / len(y), y @ X / len(y), weights, start)


@pytest.mark.parametrize(("n", "p", "correlation"), [(200, 30, 0), (100, 400, 0), (80, 300, 0.6)])
@pytest.mark.slow_cases
def test_both_solvers_match_sortedl1_with_its_ties(n, p, correlation):
    X, y, weights = make_problem(n, p, correlation, lam_ratio=0.04)
    expected = fit_reference_slope(X, y, weights)
    for beta in (slope.solve(X, y, weights, tol=1e-12).coef, solve_by_gram(X, y, weights)):
        assert beta == pytest.approx(expected, abs=1e-7)
        assert slope.count_clusters(beta) == slope.count_clusters(expected.round(9))
        assert slope.is_subgradient((y - X @ beta) @ X / n, beta, weights, tol=1e-8)


def test_equal_weights_give_the_lasso():
    X, y, _ = make_problem(100, 250, 0.3)
    expected = Lasso(alpha=0.1, fit_intercept=False, tol=1e-13, max_iter=10**5).fit(X, y).coef_
    assert slope.solve(X, y, np.full(250, 0.1), tol=1e-12).coef == pytest.approx(expected, abs=1e-8)


def test_a_number_scales_the_bh_weights():
    X, y, _ = make_problem(100, 50)
    expected = fit_reference_slope(X, y, 0.05 * slope.bh_weights(50, 0.2))
    assert slope.solve(X, y, 0.05, q=0.2).coef == pytest.approx(expected, abs=1e-6)


ILL_CONDITIONED_CASES = {
    "singular": {"n": 30, "p": 100, "lam_ratio": 1e-4},
    "nearly collinear": {"n": 150, "p": 60, "correlation": 0.9999, "lam_ratio": 1e-5},
    "identical columns": {"n": 20, "p": 40, "correlation": 1.0},
    "mixed scales": {"n": 150, "p": 40, "correlation": 0.5, "lam_ratio": 1e-4, "scale_decades": 4},
}


@pytest.mark.parametrize("case", ILL_CONDITIONED_CASES)
@pytest.mark.slow_cases
def test_ill_conditioned_designs_converge(case):
    X, y, weights = make_problem(**ILL_CONDITIONED_CASES[case])
    assert slope.duality_gap(X, y, solve_by_gram(X, y, weights), weights) < 1e-8
    solution = slope.solve(X, y, weights)
    assert solution.converged
    assert slope.duality_gap(X, y, solution.coef, weights) < 1.01e-8


def test_solve_converges_on_a_support_above_the_gram_limit():
    X, y, weights = make_problem(10, 2000, correlation=0.9999, lam_ratio=0.5)
    solution = slope.solve(X, y, weights)
    assert np.count_nonzero(solution.coef) > 1500
    assert slope.duality_gap(X, y, solution.coef, weights) < 1.01e-8


def test_gram_solver_is_independent_of_start():
    X, y, weights = make_problem(100, 40, 0.5)
    cold_solution = solve_by_gram(X, y, weights)
    for start in (cold_solution, 1.1 * cold_solution, np.full(40, -50.0)):
        assert solve_by_gram(X, y, weights, start) == pytest.approx(cold_solution, abs=1e-12)


def test_gram_solver_without_a_penalty_is_least_squares():
    X, y, _ = make_problem(100, 20, 0.5)
    assert solve_by_gram(X, y, np.zeros(20)) == pytest.approx(np.linalg.lstsq(X, y)[0])


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_solution_is_invariant_to_scale_and_memory_layout(scale):
    X, y, weights = make_problem(60, 150, 0.4)
    scaled = slope.solve(np.asfortranarray(scale * X), y, scale * weights)
    assert scale * scaled.coef == pytest.approx(fit_reference_slope(X, y, weights), abs=1e-5)


def test_zero_data_or_lam_above_lam_max_gives_zero():
    X, y, weights = make_problem(30, 10, lam_ratio=1.001)
    for design, response in [(X, y), (X, 0 * y), (0 * X, y)]:
        solution = slope.solve(design, response, weights)
        assert solution.converged and not solution.coef.any()
        assert not solve_by_gram(design, response, weights).any()


def test_the_gap_bounds_the_distance_from_the_minimum():
    X, y, weights = make_problem(60, 40)
    optimum = fit_reference_slope(X, y, weights)
    assert slope.duality_gap(X, y, optimum, weights) < 1e-10
    for beta in (0 * optimum, 0.99 * optimum, optimum + 0.01, -optimum):
        value = compute_objective(X, y, beta, weights)
        excess = value - compute_objective(X, y, optimum, weights)
        assert 0 < excess / value <= slope.duality_gap(X, y, beta, weights)


def test_reaching_max_passes_is_reported():
    X, y, weights = make_problem(100, 400, lam_ratio=0.02)
    solution = slope.solve(X, y, weights, max_passes=2)
    assert not solution.converged
    assert solution.gap == pytest.approx(slope.duality_gap(X, y, solution.coef, weights))


def test_a_tolerance_below_rounding_error_ends_early():
    X, y, weights = make_problem(100, 60, lam_ratio=0.02)
    solution = slope.solve(X, y, weights, tol=1e-300)
    assert solution.gap < 1e-13 and solution.passes < 10


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"X": [1.0, 2.0]}, "X must be a non-empty matrix"),
        ({"X": [[1, 0], [np.nan, 1]]}, "X must be finite"),
        ({"y": [1, 2, 3]}, "y must have length 2, not 3"),
        ({"lam": -1}, "lam must be a finite, positive number"),
        ({"lam": [1, 2]}, "lam must be non-increasing"),
        ({"lam": [0, 0]}, "lam must not be all zero"),
        ({"tol": 0}, "tol must be"),
    ],
)
def test_solve_rejects_invalid_input(overrides, message):
    with pytest.raises(InputError, match=message):
        slope.solve(**{"X": np.eye(2), "y": [1, 0], "lam": 0.1, **overrides})
