"""`--split`: which node gets each row of one table, other than in contiguous blocks."""

import re

import numpy as np

from sparsemesh.arrays import Floats, Ints
from sparsemesh.errors import InputError

_SPLIT_STREAM = 0x73706C74
_MAX_CLASS_COUNT = 10  # a response with more values is cut into this many quantiles


def assign_rows(y: Floats, node_count: int, split: str, seed: int) -> Ints:
    """Return each row's node. Every node gets a row, so there must be that many."""
    rng, nodes = np.random.default_rng([seed, _SPLIT_STREAM]), np.empty(len(y), dtype=np.int64)
    order, blocks = rng.permutation(len(y)), np.arange(len(y)) * node_count // len(y)
    if split == "sorted":
        order = order[np.argsort(y[order], kind="stable")]
    elif split != "random":
        blocks = _draw_skewed_nodes(y[order], node_count, _parse_concentration(split), rng)
    nodes[order] = blocks
    return nodes


def _draw_skewed_nodes(y: Floats, node_count: int, alpha: float, rng: np.random.Generator) -> Ints:
    """Deal each class in shares drawn from Dirichlet(`alpha`), after one row to each node."""
    values, classes = np.unique(y, return_inverse=True)
    if len(values) > _MAX_CLASS_COUNT:
        classes = np.searchsorted(np.sort(y), y) * _MAX_CLASS_COUNT // len(y)
    nodes = np.empty(len(y), dtype=np.int64)
    for label in np.unique(classes):
        shares, is_in_class = rng.dirichlet(np.full(node_count, alpha)), classes == label
        nodes[is_in_class] = rng.choice(node_count, is_in_class.sum(), p=shares)
    nodes[:node_count] = np.arange(node_count)
    return nodes


def _parse_concentration(split: str) -> float:
    match = re.fullmatch(r"dirichlet:(\d{0,9}\.?\d{1,9}(?:e-?\d)?)", split)
    if not match or not float(match[1]):
        raise InputError(
            f"--split {split}: must be contiguous, random, sorted, or dirichlet:ALPHA "
            "with ALPHA above 0"
        )
    return float(match[1])
