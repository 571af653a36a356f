"""Accuracy of the nodes' estimates `coef` (nodes, features) against `truth` (features,)."""

import numpy as np

from sparsemesh.arrays import Floats


def compute_node_errors(coef: Floats, truth: Floats) -> Floats:
    """Each node's distance between unit vectors; a zero estimate scores 1."""
    norms = np.linalg.norm(coef, axis=-1, keepdims=True)
    directions = coef / np.where(norms > 0, norms, 1)
    return np.linalg.norm(directions - truth / np.linalg.norm(truth), axis=-1)


def compute_direction_error(coef: Floats, truth: Floats) -> float:
    """The root mean square of `compute_node_errors`."""
    return float(np.sqrt(np.mean(compute_node_errors(coef, truth) ** 2)))


def compute_support_f1(coef: Floats, truth: Floats) -> Floats:
    """Each node's F1 on exact non-zeros."""
    support, true_support = coef != 0, truth != 0
    return 2 * (support & true_support).sum(axis=-1) / (support.sum(axis=-1) + true_support.sum())
