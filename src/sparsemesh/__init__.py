"""Recover a sparse signal from 1-bit measurements over a peer-to-peer network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparsemesh.errors import InputError, ResultWarning, RunError

if TYPE_CHECKING:
    from sparsemesh import slope
    from sparsemesh.api import load, resume, run
    from sparsemesh.estimators import DecentralizedRegressor, OneBitClassifier
    from sparsemesh.methods import MessageMethod, Method
    from sparsemesh.objectives.loss import Loss
    from sparsemesh.objectives.penalties import Penalty
    from sparsemesh.results.result import Result

__version__ = "0.2.0.dev0"
__all__ = [
    "DecentralizedRegressor",
    "InputError",
    "Loss",
    "MessageMethod",
    "Method",
    "OneBitClassifier",
    "Penalty",
    "Result",
    "ResultWarning",
    "RunError",
    "load",
    "resume",
    "run",
    "slope",
]

# Imported on first use, so that the command line starts without numpy.
_LAZY_IMPORTS = {
    "DecentralizedRegressor": "estimators",
    "MessageMethod": "methods",
    "Method": "methods",
    "Loss": "objectives.loss",
    "Penalty": "objectives.penalties",
    "OneBitClassifier": "estimators",
    "Result": "results.result",
    "load": "api",
    "resume": "api",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_IMPORTS:
        return getattr(import_module(f"sparsemesh.{_LAZY_IMPORTS[name]}"), name)
    if name == "slope":
        return import_module("sparsemesh.slope")
    raise AttributeError(f"module 'sparsemesh' has no attribute {name!r}")
