"""Defines a comparison, and measures one trial: every method on one case and seed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from sparsemesh.config import Settings
from sparsemesh.config.links import FaultOptions, TimingOptions
from sparsemesh.config.solver import SOLVERS, SolverOptions
from sparsemesh.data.imputation import fill_missing, sum_observed
from sparsemesh.data.shard import Shard
from sparsemesh.errors import InputError
from sparsemesh.experiments.compare.convergence import ConvergenceHistory, ConvergenceMeter
from sparsemesh.experiments.compare.metrics import CurveMetrics
from sparsemesh.experiments.compare.reference import (
    ReferenceSolution,
    build_scaled_design_matrices,
    compute_reference_solution,
    find_surviving_component,
)
from sparsemesh.experiments.compare.theory import compute_contraction_bound, compute_diameter
from sparsemesh.experiments.compare.tuning import tune_method
from sparsemesh.experiments.runner import Case, Experiment
from sparsemesh.experiments.sweep import Sweep, expand_sweeps, parse_assignment
from sparsemesh.experiments.task import Arms, OptionValues, Task
from sparsemesh.fitting.registry import load_solver
from sparsemesh.protocol.spanning_tree import merge_fields
from sparsemesh.runtime.capacity import check_capacity
from sparsemesh.runtime.inline import load_shards
from sparsemesh.runtime.plan import Plan
from sparsemesh.runtime.prepare import PreparedRun, prepare_run
from sparsemesh.runtime.soundness import check_network

# The options that may differ between methods that solve one problem on one graph.
_ARM_OPTIONS = {
    name for group in (SolverOptions, FaultOptions, TimingOptions) for name in vars(group())
}


class Trial(NamedTuple):
    seed: int
    lam: float | None
    diameter: int
    spectral_gap: float
    contraction_bounds: dict[str, float | None]  # by arm; only for `linearized-admm`
    histories: dict[str, ConvergenceHistory]  # by arm
    tuned_options: dict[str, dict[str, float]]  # by arm; only under `--tune`


def define_comparison(
    options: OptionValues,
    methods: Sequence[str],
    accuracy: float,
    seed_count: int = 1,
    sweeps: Sequence[Sweep] = (),
    is_tuned: bool = False,
) -> Experiment[Trial]:
    """Each of `methods` is `NAME[+OPTION=VALUE]...`. A case's label has a value for each sweep."""
    cases, arms = [], dict(map(_parse_arm, methods))
    if len(arms) < len(methods):
        raise InputError("--methods: two methods have the same label")
    for label, case_options in expand_sweeps({"runtime": "inline"} | options, sweeps).items():
        first_seed = Settings.from_options(case_options).seed
        cases.append(Case(label, case_options, range(first_seed, first_seed + seed_count)))
    measure_trial = partial(_measure_trial, accuracy=accuracy, is_tuned=is_tuned)
    return Experiment(None, cases, arms, _validate_case, measure_trial)


def _parse_arm(text: str) -> tuple[str, OptionValues]:
    """Return the label and options: `admm+compress=int8` is `admm` with `compress` set."""
    method, *assignments = text.split("+")
    overrides: OptionValues = {"method": method}
    for assignment in assignments:
        name, value = parse_assignment(f"--methods {text}: the text after +", assignment)
        if (key := name.replace("-", "_")) not in {*_ARM_OPTIONS, "label"}:
            raise InputError(f"--methods {text}: {name} is not a method, link or fault option")
        overrides[key] = [*overrides.get(key, ()), value] if key == "method_option" else value
    return overrides.pop("label", text), overrides


def _validate_case(options: OptionValues, arms: Arms) -> None:
    for overrides in arms.values():
        load_solver(Settings.from_options(options | {"method_option": ()} | overrides))
    plan = _prepare_problem(options).plan
    for overrides in arms.values():
        check_network(_override_options(plan, overrides))


def _prepare_problem(options: OptionValues) -> PreparedRun:
    """The data and graph that all arms share."""
    shared = {"runtime": "inline", "method": "tree", "method_option": ()}
    prepared = prepare_run(options | shared, checks_method=False)
    check_capacity(prepared.plan, prepared.sources)
    parameters = {"method_option": Settings.from_options(options).method_option}
    return prepared._replace(plan=_override_options(prepared.plan, parameters))


def _override_options(plan: Plan, overrides: OptionValues) -> Plan:
    """A built-in method takes only those of the common `--method-option`s that it knows."""
    common, spec = plan.settings.method_option, SOLVERS.get(overrides.get("method", ""))
    known = [text for text in common if not spec or text.partition("=")[0] in spec.parameters]
    own = Settings.from_options({"method_option": overrides.get("method_option", ())})
    overrides = overrides | {"method_option": (*known, *own.method_option)}
    return replace(plan, settings=Settings.from_options(vars(plan.settings) | overrides))


def _measure_trial(task: Task, accuracy: float, is_tuned: bool) -> Trial:
    plan, sources, truth = _prepare_problem(task.run_options)
    graph, shards = plan.graph, load_shards(plan, sources)[0]
    if plan.settings.missing == "mean":  # for the observer; each method's job imputes for itself
        means = reduce(merge_fields, (sum_observed(X) for X, _ in shards)).compute_means()
        shards = [Shard(fill_missing(X, means), y) for X, y in shards]
    references: dict[bytes, tuple[ReferenceSolution, CurveMetrics]] = {}  # by surviving nodes
    histories, bounds, tuned_options = {}, {}, {}
    for arm, overrides in task.arms.items():
        arm_plan = _override_options(plan, overrides)
        component = find_surviving_component(arm_plan)
        if (key := component.nodes.tobytes()) not in references:
            reference = compute_reference_solution(arm_plan, shards, component)
            references[key] = reference, CurveMetrics(plan.settings, shards, reference, truth)
        reference, metrics = references[key]
        if is_tuned:
            tuned_options[arm] = tune_method(arm_plan, shards, reference, accuracy)
            arm_plan = _override_options(plan, overrides | tuned_options[arm])
        create_meter = partial(ConvergenceMeter, reference, accuracy, metrics)
        history = create_meter().measure_inline(arm_plan, shards)
        if task.options["runtime"] == "processes" and history.samples and not history.failure:
            history = create_meter().measure_processes(
                arm_plan, sources, history.samples[-1].rounds
            )
        histories[arm], settings = history, arm_plan.settings
        if settings.method == "linearized-admm" and isinstance(tau := settings.tau or 1.0, float):
            _, design_matrices = build_scaled_design_matrices(settings, shards)
            bounds[arm] = compute_contraction_bound(graph, design_matrices, tau)
    lam, gap = next(iter(references.values()))[0].lam, graph.laplacian_range[0]
    return Trial(task.seed, lam, compute_diameter(graph), gap, bounds, histories, tuned_options)
