"""Newton steps along small eigenvalues, where a small gradient does not imply a small error."""

import numpy as np

from sparsemesh.arrays import Floats

# Eigenvalues of the correlation matrix. Above the first, the solvers need no correction; below
# the second, an eigenvalue is rounding error.
_WEAK_EIGENVALUE, _MIN_EIGENVALUE = 1e-7, 1e-14
_RELATIVE_ROUNDING = 1e-13
# A gradient below this multiple of λ only selects among points with equal fit.
_TIE_TOLERANCE = 1e-6


def is_well_conditioned(gram: Floats, min_eigenvalue: float = _WEAK_EIGENVALUE) -> bool:
    """Whether every eigenvalue of `gram`'s correlation matrix exceeds `min_eigenvalue`."""
    try:
        np.linalg.cholesky(gram - np.diag(min_eigenvalue * gram.diagonal()))
    except np.linalg.LinAlgError:
        return False
    return True


def compute_weak_step(
    gram: Floats, gradient: Floats, lam: float, mse: float
) -> tuple[Floats, bool]:
    """Return the Newton step along the weak eigenvectors, and whether one is numerically singular.

    `gradient` (p,) is that of the penalized objective. It must be computed from residuals, which
    keep the precision that `gram` (p, p) loses. `mse` is the mean of their squares.
    """
    norms = np.sqrt(gram.diagonal())
    eigenvalues, eigenvectors = np.linalg.eigh(gram / np.outer(norms, norms))
    components = (gradient / norms) @ eigenvectors
    rounding = _RELATIVE_ROUNDING * (np.sqrt(mse) + np.abs(components).max())
    tolerance = rounding + _TIE_TOLERANCE * lam / norms.min()
    significant = (eigenvalues < _WEAK_EIGENVALUE) & (np.abs(components) > tolerance)
    solvable = significant & (eigenvalues > _MIN_EIGENVALUE)
    step = -(eigenvectors[:, solvable] @ (components[solvable] / eigenvalues[solvable])) / norms
    return step, bool((significant & ~solvable).any())
