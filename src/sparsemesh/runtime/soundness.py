"""Refuses a method that is unsound on its network. `compare` may show it failing."""

from sparsemesh.errors import InputError
from sparsemesh.fitting.registry import load_solver
from sparsemesh.methods import Method
from sparsemesh.runtime.plan import Plan


def check_soundness(plan: Plan) -> None:
    settings, solver_class = plan.settings, load_solver(plan.settings)
    method = solver_class if issubclass(solver_class, Method) else None
    if plan.conditions.is_usable is not None and method and not method.supports_directed:
        raise InputError(f"--method {settings.method} needs two-way links; use push-sum or tree")
    if method and not method.survives_loss:
        name = settings.method
        if settings.schedule == "asynchronous":
            raise InputError(f"--method {name} is inexact under --schedule asynchronous; use admm")
        if settings.on_loss == "skip":
            raise InputError(f"--method {name} is inexact under --on-loss skip; use retry or admm")
    if settings.false_nodes and not (method and method.tolerates_false_iterates):
        raise InputError(
            f"--method {settings.method} would be misled by --false-nodes; use trimmed-mean"
        )


def check_network(plan: Plan) -> None:
    """Refuse the combinations that cannot be emulated."""
    settings, faults = plan.settings, plan.faults
    if plan.conditions.is_usable is not None:
        needs_replies = plan.on_loss == "skip" or settings.graph_knowledge == "neighbors"
        if needs_replies or faults.has_restarts or faults.changes_topology:
            raise InputError(
                "one-way links cannot go with --on-loss skip, --schedule asynchronous, "
                "--graph-knowledge neighbors, crashes or permanent cuts, which all need replies"
            )
    if settings.workers and (faults.changes_topology or faults.has_restarts):
        raise InputError("--workers cannot emulate crashes or permanent cuts; use --runtime inline")
    is_lossy = settings.loss or plan.conditions.loss is not None
    is_iterative = issubclass(load_solver(settings), Method)
    if settings.mtu and is_lossy and not (plan.on_loss == "skip" and is_iterative):
        raise InputError("--mtu with loss needs an iterative method, under --on-loss skip")
