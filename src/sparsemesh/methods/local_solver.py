"""ADMM's local subproblem, solved inexactly by a few warm-started accelerated steps."""

import numpy as np

from sparsemesh.arrays import Bools, Floats
from sparsemesh.methods.base import Local
from sparsemesh.objectives.hessian import Product

_MIN_STEPS, _MAX_STEPS = 3, 60


class LocalSolver:
    def __init__(self, local: Local, ridge: Floats) -> None:
        """`ridge` is typical of the later ones; it sets the step size and the number of steps."""
        self._local = local
        if not (ridge > 0).all():  # a node with no neighbor, or with no data nearby
            curvature = local.loss.mean_curvature
            ridge = np.where(ridge > 0, ridge, np.where(curvature > 0, curvature, 1))
        condition = 1.1 * local.loss.estimate_lipschitz(ridge)
        self._lipschitz = np.maximum(condition, 1e-3) * ridge
        step_counts = np.clip(np.ceil(3 * np.sqrt(1 + condition) - 1), _MIN_STEPS, _MAX_STEPS)
        # By chunk and by step after the first: which nodes still take it, or None if all do.
        self._active_masks = [
            [None if step < counts.min() else step < counts for step in range(1, int(counts.max()))]
            for counts in (step_counts[nodes] for nodes, _ in local.loss.gradient_chunks)
        ]

    def solve_subproblem(self, start: Floats, ridge: Floats, linear_term: Floats) -> Floats:
        """Minimize loss(β) + λ·penalty(β) + ½·ridge·β² − linear_term·β at each node."""
        loss, result = self._local.loss, np.empty_like(start)
        step = 1 / (self._lipschitz + ridge)
        rate = np.sqrt(ridge * step)
        momentum = np.where(ridge > 0, (1 - rate) / (1 + rate), 0)
        decay, offset = self._lipschitz * step, (loss.linear + linear_term) * step
        by_node = start, decay, offset, step, step * self._local.lam, momentum
        for (nodes, product), masks in zip(loss.gradient_chunks, self._active_masks, strict=True):
            result[nodes] = self._run_steps(product, masks, *(array[nodes] for array in by_node))
        return result

    def _run_steps(self, product: Product, masks: list[Bools | None], *by_node: Floats) -> Floats:
        previous, decay, offset, step, threshold, momentum = by_node
        prox = self._local.penalty.prox

        def take_step(point: Floats) -> Floats:
            return prox(decay * point + offset - step * product(point), threshold)

        beta = take_step(previous)
        for mask in masks:
            updated = take_step(beta + momentum * (beta - previous))
            previous, beta = beta, updated if mask is None else np.where(mask, updated, beta)
        return beta
