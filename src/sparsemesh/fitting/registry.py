"""Loads the solver that the settings name, and refuses options that it cannot use."""

from pkgutil import resolve_name
from typing import Any

from sparsemesh.config import Settings
from sparsemesh.config.solver import SOLVERS
from sparsemesh.errors import InputError
from sparsemesh.fitting.baselines import Baseline
from sparsemesh.fitting.solver import Solver
from sparsemesh.fitting.user_files import load_user_class
from sparsemesh.methods import Method
from sparsemesh.methods.message_method import MessageMethod
from sparsemesh.methods.per_node import PerNodeMethod, build_per_node_class
from sparsemesh.methods.per_node_messages import PerNodeMessageMethod

SolverClass = type[Method] | type[Solver] | type[Baseline]


def load_solver(settings: Settings) -> SolverClass:
    name = settings.method
    spec = SOLVERS.get(name)
    solver_class: Any = (
        resolve_name(f"sparsemesh.{spec.target}")
        if spec
        else load_user_class("--method", name, Method, SOLVERS)
    )
    if spec and (unknown := sorted(set(settings.parameters) - set(spec.parameters))):
        accepted = ", ".join(spec.parameters) or "none"
        raise InputError(f"--method-option {unknown[0]}: {name} takes {accepted}")
    if not issubclass(solver_class, Method):
        return solver_class
    _check_method(solver_class, settings)
    if issubclass(solver_class, MessageMethod):
        return build_per_node_class(solver_class, PerNodeMessageMethod)
    is_vectorized = solver_class.vectorized
    return solver_class if is_vectorized else build_per_node_class(solver_class, PerNodeMethod)


def _check_method(method_class: type[Method], settings: Settings) -> None:
    name, is_quantized = settings.method, settings.compress in ("float32", "int8")
    if issubclass(method_class, MessageMethod) and (is_quantized or isinstance(settings.tau, str)):
        raise InputError(
            f"--method {name} encodes its own messages, so it takes no --compress or --tau trials"
        )
    is_skipping = settings.on_loss == "skip" or settings.schedule == "asynchronous"
    if is_skipping and is_quantized and not method_class.is_self_tuning:
        raise InputError(f"--method {name} cannot use --compress with --on-loss skip")
