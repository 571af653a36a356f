"""The refit's second sum: the root chooses a prior, which gives the next problem to solve."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints
from sparsemesh.fitting.problem import INTERCEPT_ID, Problem
from sparsemesh.fitting.solver import JobContext
from sparsemesh.objectives.loss import SquaredLoss
from sparsemesh.objectives.penalties import L1
from sparsemesh.solvers.expansion import Prior, Quadratic, choose_prior, expand_likelihood
from sparsemesh.solvers.working_set import HEADROOM, get_lower_triangle, unpack_symmetric


class ExpansionSums(NamedTuple):
    hessian: Array  # the lower triangle
    linear: Array


class StepDecision(NamedTuple):
    prior: Prior
    mean_information: float
    solution: Floats | None  # only for a solver that does not iterate


class Expansion(NamedTuple):
    """A likelihood near each node's own estimate."""

    theta: Floats  # (nodes, 1 + features): the offset, then working coefficients
    candidates: Ints
    scales: Floats  # (features,) standard deviations; zero for features that are excluded
    # Returns a node's weighted working response and its weights, as in reweighted least squares.
    expand_rows: Callable[[int], tuple[Floats, Floats]]
    scale: float  # of the solution, relative to `theta`
    output_scale: float  # from `theta` to working units


class RefitStep(NamedTuple):
    problem: Problem  # unpenalized least squares
    prior: Prior
    start: Floats  # (nodes, columns)
    scale: float  # of its solution, relative to the model that it expands
    solution: Floats | None  # at the root, or at every node if `is_exact`
    node_weights: Floats  # each node's information per row, relative to the network's
    feature_scales: Floats

    def to_theta(self, beta: Floats) -> Floats:
        theta = np.zeros((*beta.shape[:-1], 1 + len(self.feature_scales)))
        indices = self.problem.feature_ids + 1
        theta[..., indices] = beta / np.append(1, self.feature_scales)[indices]
        return theta


def build_step(
    context: JobContext, base: Problem, expansion: Expansion, is_exact: bool
) -> RefitStep | None:
    """Returns None if no feature is kept."""
    aggregator, statistics, settings = context.aggregator, context.statistics, context.settings
    assert statistics
    candidates, scale = expansion.candidates, expansion.scale
    feature_ids = np.append(INTERCEPT_ID, candidates)
    scales = np.append(1, expansion.scales[candidates])
    theta = expansion.theta.take(feature_ids - INTERCEPT_ID, axis=1) * scales
    row_information = np.zeros(len(theta))
    root_solution: list[Floats] = []

    def expand_node(node: int, columns: slice | Array) -> Quadratic:
        """Expand in the intercept and `columns` of the candidates."""
        response, information = expansion.expand_rows(node)
        row_information[node] = information.mean()
        design = base.designs[node].select_columns(candidates[columns])
        quadratic = expand_likelihood(design, scales[1:][columns], response, information)
        return quadratic.eliminate_intercept() if settings.node_intercepts else quadratic

    def compute_sums(node: int) -> ExpansionSums:
        hessian, linear = expand_node(node, slice(None))
        triangle = hessian[get_lower_triangle(len(linear))]
        dtype = np.float64 if aggregator.masker else np.float32  # 32 fixed bits are too few
        return ExpansionSums(triangle.astype(dtype), linear.astype(dtype))

    def decide_step(sums: ExpansionSums) -> StepDecision | None:
        total = Quadratic(unpack_symmetric(sums.hessian, len(scales)), sums.linear.astype(float))
        feature_count = int(np.count_nonzero(expansion.scales))
        has_intercept = bool(settings.intercept) and not settings.node_intercepts
        prior = choose_prior(total, theta[aggregator.tree.root], feature_count, has_intercept)
        if prior is None:
            return None
        root_solution.append(scale * np.linalg.solve(*prior.add_to(total, prior.support, 1)))
        mean_information = total.hessian[0, 0] / statistics.row_count
        return StepDecision(prior, mean_information, root_solution[0] if is_exact else None)

    base.check_column_count(len(candidates))
    bounds = [HEADROOM * statistics.row_count] * 2
    decision = aggregator.all_reduce(
        "refit", compute_sums, decide_step, StepDecision | None, get_bounds=lambda: bounds
    )
    if decision is None:
        return None
    prior, node_count = decision.prior, aggregator.network.links.constants.node_count
    support, total_information = prior.support, decision.mean_information * statistics.row_count
    row_count, columns = node_count * len(support), support[support > 0] - 1
    kept = np.arange(len(columns) + 1)[-len(support) :]
    designs = []
    for node in range(len(theta)):
        hessian, linear = prior.add_to(expand_node(node, columns), kept, 1 / node_count)
        designs.append(Quadratic(hessian, scale * linear).to_design(row_count / total_information))
    to_working = 1 / scales[support]
    data_scales = np.append(0, base.metrics[1])[feature_ids[support] - INTERCEPT_ID]
    problem = Problem(
        designs,
        SquaredLoss(),
        L1(),
        feature_ids[support],
        "refit",
        np.array([np.ones(len(support)), to_working * data_scales]),
        to_working * expansion.output_scale / scale,
        row_count,
        1 + prior.ridge / total_information,
        expects_restarts=base.expects_restarts,
    )
    solution = root_solution[0] if root_solution else decision.solution
    weights = row_information / decision.mean_information
    return RefitStep(
        problem, prior, scale * theta[:, support], scale, solution, weights, expansion.scales
    )
