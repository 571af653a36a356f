"""Confidence intervals that stay valid after selection, by debiasing.

The estimate is one Newton step on all features, and its variance is a sandwich (van de Geer,
Bühlmann, Ritov and Dezeure, 2014). With many features, nodewise lassos stand in for the inverse.
"""

import math
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.transform import FeatureTransform
from sparsemesh.fitting.problem import INTERCEPT_ID, Problem
from sparsemesh.objectives.lasso import solve_lasso
from sparsemesh.protocol.aggregation import Aggregator
from sparsemesh.solvers.working_set import get_lower_triangle, unpack_symmetric

# Shrinkage distorts the Hessian of any loss but the squared one, so these steps first remove it.
_SUPPORT_STEP_COUNT = 3
_MIN_ROWS_PER_FEATURE = 2  # for the exact inverse
_NODEWISE_LAM_FACTOR = 0.25  # of the universal threshold; a smaller one trades bias for variance
_MIN_EIGENVALUE = 1e-10


class NewtonSums(NamedTuple):
    hessian: Floats  # this and the last are lower triangles
    linear: Floats
    gradient_covariance: Floats | None


def compute_intervals(
    aggregator: Aggregator,
    problem: Problem,
    beta: Floats,
    transform: FeatureTransform,
    level: float,
) -> dict[str, list[float]]:
    """`beta` (nodes, columns) is the fit. A coefficient that the data cannot identify gets NaN."""
    width, row_count, root = problem.width, problem.row_count or 1, aggregator.tree.root
    problem.check_column_count(width)
    is_lower, is_feature = get_lower_triangle(width), problem.feature_ids != INTERCEPT_ID

    def compute_sums(node: int, is_last: bool) -> NewtonSums:
        design, loss = problem.designs[node], problem.loss
        scores = design.multiply(beta[node])
        gradients = loss.compute_gradient(design.y, scores)
        weights = loss.compute_hessian_weights(design.y, scores)
        return NewtonSums(
            design.compute_weighted_gram(weights)[is_lower],
            design.multiply_transpose(weights * scores - gradients),
            design.compute_weighted_gram(gradients**2)[is_lower] if is_last else None,
        )

    def step_on_support(sums: NewtonSums) -> Floats:
        support, solution = beta[root] != 0, np.zeros(width)
        hessian = unpack_symmetric(sums.hessian, width)[np.ix_(support, support)]
        solution[support] = _invert_hessian(hessian, math.inf)[0] @ sums.linear[support]
        return solution

    def debias_estimate(sums: NewtonSums) -> Floats:
        assert sums.gradient_covariance is not None
        hessian = unpack_symmetric(sums.hessian, width)
        inverse, is_identified = _invert_hessian(hessian, row_count)
        estimate = beta[root] + inverse @ (sums.linear - hessian @ beta[root])
        influence = transform.to_data(inverse[is_feature].T).T
        variances = np.vecdot(
            influence @ unpack_symmetric(sums.gradient_covariance, width), influence
        )
        variances *= row_count / max(row_count - int(np.count_nonzero(beta[root])) - 1, 1)
        unknown = np.where(is_identified, 0, np.nan)[is_feature]
        columns = transform.to_data(estimate[is_feature]), np.sqrt(abs(variances))
        return np.array(columns) + transform.basis.to_signal(unknown)

    for _ in range(0 if problem.is_quadratic else _SUPPORT_STEP_COUNT):
        contribute = partial(compute_sums, is_last=False)
        beta = np.broadcast_to(
            aggregator.all_reduce("evaluate", contribute, step_on_support, Floats), beta.shape
        )
    contribute = partial(compute_sums, is_last=True)
    estimate, error = aggregator.all_reduce("evaluate", contribute, debias_estimate, Floats)
    margin = NormalDist().inv_cdf((1 + level) / 2) * error
    columns = {"debiased": estimate, "standard_error": error}
    columns |= {"low": estimate - margin, "high": estimate + margin}
    return {name: values.tolist() for name, values in columns.items()}


def _invert_hessian(hessian: Floats, row_count: float) -> tuple[Floats, Floats]:
    """Return an approximate inverse, and which coefficients it identifies."""
    scales = np.sqrt(hessian.diagonal().clip(0))
    is_identified, scales = scales > 0, np.where(scales > 0, scales, np.inf)
    matrix = hessian / scales / scales[:, None]
    if len(matrix) * _MIN_ROWS_PER_FEATURE <= row_count:
        inverse = np.linalg.pinv(matrix, _MIN_EIGENVALUE, hermitian=True)
        is_identified = np.vecdot(inverse, matrix) > 1 - 1e-6
    else:
        lam = _NODEWISE_LAM_FACTOR * math.sqrt(2 * math.log(len(matrix)) / row_count)
        inverse = np.zeros_like(matrix)
        for index in np.flatnonzero(is_identified).tolist():
            column = matrix[index].copy()
            matrix[index] = matrix[:, index] = 0
            inverse[index] = -solve_lasso(
                matrix, np.where(matrix.diagonal(), column, 0), lam, 0 * column
            )
            matrix[index] = matrix[:, index] = column
            inverse[index, index] = 1
            inverse[index] /= inverse[index] @ column
    return inverse / scales / scales[:, None], is_identified
