"""Runs a repetition's arms on the same rows and graph."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

from sparsemesh.api import execute_run
from sparsemesh.arrays import Floats
from sparsemesh.config.graph import GraphOptions
from sparsemesh.config.problem import ProblemOptions
from sparsemesh.config.reading import ReadingOptions
from sparsemesh.config.runtime import OutputOptions, RuntimeOptions
from sparsemesh.data.generate import generate_shard
from sparsemesh.data.table import Table
from sparsemesh.errors import InputError, RunError
from sparsemesh.experiments.task import Arms, OptionValues
from sparsemesh.fitting.baselines import LocalFitCache, use_local_fit_cache
from sparsemesh.results.result import Result
from sparsemesh.runtime.capacity import check_capacity
from sparsemesh.runtime.prepare import PreparedRun, prepare_run

LAM_FROM = "lam_from"
STANDARD_ARMS: Arms = {
    "default": {},
    "pooled": {"method": "pooled", "refit": "none"},
    "local": {"method": "local", "refit": "none"},
    "average": {"method": "average", "refit": "none"},
    # Its estimates are dense, so BIC cannot choose its λ. The step suits a variance near 1.
    "subgradient": {
        "method": "subgradient",
        LAM_FROM: "pooled",
        "step": 0.3,
        "max_rounds": 500,
        "tol": 0,
    },
    "linearized-admm": {"method": "linearized-admm", "refit": "none", "max_rounds": 500},
}
_SHARED_OPTIONS = {
    field.name for group in (ProblemOptions, GraphOptions) for field in fields(group)
}
_UNSUPPORTED_OPTIONS = {"config", "X", "y", "groups"} | {
    field.name
    for group in (ReadingOptions, RuntimeOptions, OutputOptions)
    for field in fields(group)
}


def validate_arms(options: OptionValues, arms: Arms) -> None:
    for index, (name, arm) in enumerate(arms.items()):
        if unsupported := _UNSUPPORTED_OPTIONS & {*options, *arm}:
            raise InputError(
                f"{min(unsupported)} is not supported in a study, which generates its own data"
            )
        if shared := _SHARED_OPTIONS & {*arm}:
            raise InputError(f"arm {name} sets {min(shared)}, but arms share the data and graph")
        if LAM_FROM in arm and arm[LAM_FROM] not in list(arms)[:index]:
            raise InputError(f"arm {name}: {LAM_FROM} must name an earlier arm")
        prepared = _prepare_arm(options, arm, lam=1.0)
        check_capacity(prepared.plan, prepared.sources)


def run_arms(
    options: OptionValues,
    arms: Arms,
    truth: Floats | None = None,
    node_signals: Sequence[Floats] | None = None,
) -> Iterator[tuple[str, Result, Floats]]:
    """Yield each arm's name and result, and the true signal.

    `truth` (features,) replaces the generated signal. If `node_signals` is given, each node
    measures its own entry instead of `truth`.
    """
    tables: list[Table] = []
    lam_by_arm: dict[str, float | None] = {}
    local_fits: LocalFitCache = {}
    for name, arm in arms.items():
        plan, _, generated_truth = _prepare_arm(options, arm, lam_by_arm.get(arm.get(LAM_FROM, "")))
        truth = generated_truth if truth is None else truth
        assert truth is not None
        tables = tables or [
            Table(f"generated node {node}", *generate_shard(plan.settings, node, signal))
            for node, signal in enumerate(node_signals or [truth] * plan.graph.node_count)
        ]
        try:
            with use_local_fit_cache(local_fits):
                result = execute_run(PreparedRun(plan, [*tables], truth))
        except (InputError, RunError) as error:
            raise type(error)(f"arm {name}, seed {plan.settings.seed}: {error}") from error
        if result.status == "interrupted":
            raise KeyboardInterrupt
        lam_by_arm[name] = result.lam
        yield name, result, truth


def _prepare_arm(options: OptionValues, arm: OptionValues, lam: float | None) -> PreparedRun:
    run_options = options | arm | {"runtime": "inline"}
    if LAM_FROM in arm:
        if lam is None:
            raise InputError(f"{LAM_FROM}: arm {arm[LAM_FROM]} has no single λ")
        del run_options[LAM_FROM]
        run_options["lam"] = lam
    return prepare_run(run_options)
