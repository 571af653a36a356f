"""The pooled solution from which a comparison measures distances."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.config import Settings
from sparsemesh.config.links import FaultOptions, TimingOptions
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.data.scaling import Scaling, center_moments, compute_moments, merge_moments
from sparsemesh.data.shard import Shard
from sparsemesh.data.transform import FeatureTransform, make_basis
from sparsemesh.runtime.inline import create_inline_timeline
from sparsemesh.runtime.plan import Plan
from sparsemesh.topology.graph import Graph

_MAX_EQUICORRELATED_COLUMNS = 2000


class ReferenceSolution(NamedTuple):
    nodes: Ints
    lam: float | None
    coef: Floats  # (features,)
    # (directions, features): orthonormal rows along which collinear columns make `coef` non-unique.
    null_basis: Floats

    def compute_distance(self, coef: Floats) -> float:
        """The maximum over rows of `coef` (nodes, features); relative, unless the solution is 0."""
        difference = coef - self.coef
        difference -= difference @ self.null_basis.T @ self.null_basis
        return float(np.linalg.norm(difference, axis=1).max() / (np.linalg.norm(self.coef) or 1))


def find_surviving_component(plan: Plan) -> Graph:
    """The largest connected component of the graph after all scheduled faults."""
    components = plan.faults.find_components(plan.graph, plan.settings.max_rounds)
    return max(components, key=lambda component: component.node_count)


def compute_reference_solution(
    plan: Plan, shards: Sequence[Shard], component: Graph
) -> ReferenceSolution:
    """Solve on the rows of `component`, at the plan's λ or the λ that its rule selects."""
    exact_options = {"method": "tree", "method_option": (), "tol": 1e-9, "max_rounds": 10**6}
    ideal_links = vars(FaultOptions()) | vars(TimingOptions()) | {"roam": 0.0}
    plan = replace(derive_measurement_plan(plan, exact_options | ideal_links), edge_attributes=[])
    fit = create_inline_timeline(plan, shards, component).run_jobs()[0].fit
    solution, null_basis = fit.coef[0], np.zeros((0, fit.coef.shape[1]))
    settings = plan.settings
    is_lasso = (settings.penalty, settings.objective) == ("l1", "squared")
    if is_lasso and settings.has_plain_penalty and fit.lam is not None:
        transform, rows = build_scaled_design_matrices(
            plan.settings, [shards[node] for node in component.nodes]
        )
        directions = _find_null_directions(rows, transform.to_working(solution), fit.lam)
        null_basis = (
            np.linalg.qr(transform.to_data(directions).T)[0].T if len(directions) else null_basis
        )
    return ReferenceSolution(component.nodes, fit.lam, solution, null_basis)


def derive_measurement_plan(plan: Plan, overrides: dict) -> Plan:
    """A copy of `plan` with `overrides` applied, and with refit and output disabled."""
    return replace(
        plan, settings=replace(plan.settings, refit="none", out=None, trace=False, **overrides)
    )


def build_scaled_design_matrices(
    settings: Settings, shards: Sequence[Shard]
) -> tuple[FeatureTransform, list[DesignMatrix]]:
    """The transform from data units to solver units, and each shard's rows in solver units."""
    basis = make_basis(settings, shards[0].X.shape[1])
    shards = list(map(basis.transform_shard, shards))
    moments = map(compute_moments, shards)
    pooled = reduce(
        merge_moments, map(center_moments, moments) if settings.node_intercepts else moments
    )
    scaling = Scaling.from_moments(pooled, bool(settings.intercept), bool(settings.standardize))
    scalings = [scaling] * len(shards)
    if settings.node_intercepts:
        scalings = list(map(scaling.center_on_shard, shards))
    return FeatureTransform(basis, scaling), list(map(Scaling.transform_shard, scalings, shards))


def _find_null_directions(rows: list[DesignMatrix], beta: Floats, lam: float) -> Floats:
    """The null space of the equicorrelation set: the columns where |gradient| equals `lam`."""
    gradient = sum(
        node_rows.multiply_transpose(node_rows.y - node_rows.multiply(beta)) for node_rows in rows
    )
    equicorrelated = np.flatnonzero(
        np.abs(gradient) / sum(node_rows.row_count for node_rows in rows) >= lam * (1 - 1e-7)
    )
    if not 0 < len(equicorrelated) <= _MAX_EQUICORRELATED_COLUMNS:
        return np.zeros((0, len(beta)))
    blocks = (node_rows.select_columns(equicorrelated) for node_rows in rows)
    gram = reduce(np.add, (block.compute_gram() for block in blocks))
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    eigenvalues, eigenvectors = np.linalg.eigh(gram / np.outer(norms, norms))
    directions = np.zeros((np.count_nonzero(eigenvalues < 1e-11), len(beta)))
    directions[:, equicorrelated] = eigenvectors[:, : len(directions)].T / norms
    return directions
