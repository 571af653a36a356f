"""Orders coefficients by effect size, so that the order does not depend on the features' units."""

import numpy as np

from sparsemesh.arrays import Floats, Ints


def compute_effects(coef: Floats, feature_scales: Floats | None) -> Floats:
    """The change in score per standard deviation of each feature; `coef` if scales are unknown."""
    with np.errstate(all="ignore"):  # a diverged run holds infinities
        return coef if feature_scales is None else coef * feature_scales


def rank_coefficients(coef: Floats, feature_scales: Floats | None = None) -> Ints:
    """The indices of the non-zeros of `coef`, by descending absolute effect, with NaN last."""
    support = np.flatnonzero(coef)
    return support[
        np.argsort(-np.abs(compute_effects(coef, feature_scales)[support]), kind="stable")
    ]
