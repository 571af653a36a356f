"""Validation of the public functions' arguments. `name` is the parameter in error messages."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from sparsemesh.arrays import Floats
from sparsemesh.errors import InputError


def to_floats(values: ArrayLike, name: str) -> Floats:
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be a dense array of real numbers")


def validate_vector(values: ArrayLike, name: str, length: int | None = None) -> Floats:
    vector = to_floats(values, name)
    if vector.ndim != 1 or vector.size == 0:
        raise InputError(f"{name} must be a non-empty vector, but has shape {vector.shape}")
    if length is not None and vector.size != length:
        raise InputError(f"{name} must have length {length}, not {vector.size}")
    if not np.isfinite(vector).all():
        raise InputError(f"{name} must be finite, but contains NaN or infinity")
    return vector


def validate_number(value: object, name: str, *, allow_zero: bool = False) -> float:
    number = float(value) if isinstance(value, Real) else math.nan
    if not 0 <= number < math.inf or (number == 0 and not allow_zero):
        constraint = "non-negative" if allow_zero else "positive"
        raise InputError(f"{name} must be a finite, {constraint} number, not {value!r}")
    return number


def validate_count(value: object, name: str) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be an integer of at least 1, not {value!r}")
    return int(value)


def validate_data(X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Return X, y and Xᵀy. Callers need the product, and it checks X for non-finite entries."""
    design = to_floats(X, "X")
    if design.ndim != 2 or design.size == 0:
        raise InputError(f"X must be a non-empty matrix, but has shape {design.shape}")
    response = validate_vector(y, "y", len(design))
    with np.errstate(invalid="ignore", over="ignore"):
        correlation = response @ design
    if not np.isfinite(correlation).all():
        raise InputError("X must be finite, but contains NaN, infinity or values that overflow")
    return design, response, correlation
