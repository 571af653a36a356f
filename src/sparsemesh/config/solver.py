"""How the estimate is computed."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from sparsemesh.config.option import Options, define_option
from sparsemesh.errors import InputError


class SolverSpec(NamedTuple):
    """`target` names a `Method`, a `Solver` or a `Baseline`; it is imported only when used."""

    target: str
    options: tuple[str, ...] = ()  # those of `SolverOptions` that not every solver uses
    parameters: tuple[str, ...] = ()  # its keys of `--method-option`


_ADMM_OPTIONS, _GRADIENT_OPTIONS = ("tau", "init", "compress"), ("step", "init", "compress")
SOLVERS = {
    "admm": SolverSpec("methods.admm:Admm", (*_ADMM_OPTIONS, "polish")),
    "linearized-admm": SolverSpec("methods.linearized_admm:LinearizedAdmm", _ADMM_OPTIONS),
    "nids": SolverSpec("methods.nids:Nids", _GRADIENT_OPTIONS),
    "pg-extra": SolverSpec("methods.pg_extra:PgExtra", _GRADIENT_OPTIONS),
    "subgradient": SolverSpec("methods.subgradient:Subgradient", _GRADIENT_OPTIONS),
    "exact-diffusion": SolverSpec("methods.exact_diffusion:ExactDiffusion", _GRADIENT_OPTIONS),
    "gradient-tracking": SolverSpec("methods.gradient_tracking:GradientTracking", ("step", "init")),
    "push-sum": SolverSpec("methods.push_sum:PushSum", ("step", "init")),
    "choco": SolverSpec("methods.choco:Choco", ("step", "init"), ("decay", "k", "gamma")),
    "dsgd": SolverSpec("methods.dsgd:Dsgd", _GRADIENT_OPTIONS, ("decay", "batch")),
    "gossip": SolverSpec("methods.gossip:Gossip", ("step", "init"), ("decay",)),
    "trimmed-mean": SolverSpec(
        "methods.trimmed_mean:TrimmedMean", ("step", "init"), ("decay", "trim")
    ),
    "tree": SolverSpec("fitting.tree_solver:TreeSolver"),
    "amp": SolverSpec("fitting.amp_solver:AmpSolver"),
    "local": SolverSpec("fitting.baselines:LocalBaseline"),
    "average": SolverSpec("fitting.baselines:AverageBaseline"),
    "pooled": SolverSpec("fitting.baselines:PooledBaseline"),
}


@dataclass(frozen=True, kw_only=True)
class SolverOptions(Options):
    """Method"""

    method: str = define_option(
        "admm",
        f"{', '.join(SOLVERS)}, or FILE.py:NAME. Under --directed, the default is tree.",
        metavar="NAME",
    )
    tau: float | str | None = define_option(
        None,
        "ADMM's penalty parameter, in place of its own; or how to choose it from short trials.",
        choices=("bic", "cv"),
        above=0,
    )
    step: float | None = define_option(
        None, "A gradient method's step, in place of its own.", above=0
    )
    method_option: tuple[str, ...] = define_option(
        (), "A parameter of the method. Repeat for more.", metavar="KEY=VALUE"
    )
    init: str | None = define_option(
        None,
        "Start from zero or from each node's own estimate. Only subgradient defaults to local.",
        choices=("zero", "local"),
    )
    tol: float = define_option(
        1e-5, "Relative distance to the pooled solution; 0 runs to the budget.", minimum=0, below=1
    )
    max_rounds: int = define_option(
        10_000,
        "The budget of rounds, all phases included. The default grows on deep graphs.",
        minimum=1,
    )
    polish: bool | None = define_option(
        None,
        "Always, or never, finish admm by an exact step from summed cross-products. "
        "With neither, only where iterating on would cost several times more.",
    )
    compress: str = define_option(
        "auto",
        "How iterates travel: in full, as non-zeros, or as quantized changes. "
        "auto is int8 for admm and none for other methods. The solution stays exact.",
        choices=("auto", "none", "sparse", "float32", "int8"),
    )
    secure_aggregation: bool | None = define_option(
        None,
        "Mask every sum, so that no node sees another's part. "
        "With neither, only under coordinator --own-data.",
    )
    graph_knowledge: str = define_option(
        "spectral",
        "Give each node the graph's size, spectral gap, link weights and tree; "
        "or only its neighbors, so that it finds those in counted rounds.",
        choices=("spectral", "neighbors"),
    )

    @property
    def parameters(self) -> dict[str, Any]:
        """`method_option` by key. A value that is valid JSON is decoded; any other stays text."""
        parameters: dict[str, Any] = {}
        for text in self.method_option:
            key, separator, value = text.partition("=")
            if not (key and separator):
                raise InputError(f"--method-option {text}: write KEY=VALUE")
            parameters[key] = value
            with contextlib.suppress(ValueError):
                parameters[key] = json.loads(value)
        return parameters

    def get_parameter(self, key: str, default: float) -> Any:
        """Return a positive number, which is an integer if `default` is."""
        value = self.parameters.get(key, default)
        if type(value) not in (int, type(default)) or not value > 0:
            kind = "integer" if isinstance(default, int) else "number"
            raise InputError(f"--method-option {key}: expected a positive {kind}, not {value!r}")
        return value
