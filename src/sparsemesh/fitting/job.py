"""A whole job on one connected set of nodes: set up, choose λ, solve and refit."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.config import Settings
from sparsemesh.config.solver import SOLVERS
from sparsemesh.data.shard import Shard
from sparsemesh.fitting.baselines import Baseline, Fitter, LocalBaseline
from sparsemesh.fitting.cross_validation import cross_validate
from sparsemesh.fitting.fdr import choose_fdr_lam
from sparsemesh.fitting.fit_result import FitResult
from sparsemesh.fitting.iteration import Iteration
from sparsemesh.fitting.iteration_driver import SolverState
from sparsemesh.fitting.iterative_solver import IterativeSolver
from sparsemesh.fitting.job_data import JobData
from sparsemesh.fitting.knot_path import score_knots
from sparsemesh.fitting.level_refit import refit_levels
from sparsemesh.fitting.likelihood_path import LikelihoodPath
from sparsemesh.fitting.path import CrossValidatedPath, RegularizationPath
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.refit import Refit
from sparsemesh.fitting.registry import load_solver
from sparsemesh.fitting.significance import find_reversed_nodes, is_predictive, is_significant
from sparsemesh.fitting.site_policy import Census, SitePolicy, clear_columns
from sparsemesh.fitting.solver import JobContext, Solver, SolverResult
from sparsemesh.fitting.statistics import SCREENED_FEATURE_COUNT
from sparsemesh.fitting.tree_solver import TreeSolver
from sparsemesh.fitting.unchecked_path import score_iterates
from sparsemesh.methods import Method
from sparsemesh.objectives.penalties import L1
from sparsemesh.objectives.probability import compute_logit_slope
from sparsemesh.protocol.aggregation import Aggregator, AggregatorState, Masker
from sparsemesh.protocol.decision_log import DecisionLog
from sparsemesh.protocol.inline_transport import create_inline_network
from sparsemesh.protocol.network import Network
from sparsemesh.protocol.tolerant_aggregation import TolerantAggregator, TolerantState
from sparsemesh.protocol.transport import Messages
from sparsemesh.solvers.optimality import CheckerState


class JobState(NamedTuple):
    """With the `DecisionLog`, all that is needed to continue between two iterations."""

    solver: SolverState
    checker: CheckerState  # of the penalized problem, which the refit may fall back on
    aggregator: AggregatorState | TolerantState
    outbox: Messages


class _RefitFailed(Exception):
    """The penalized solution would be the answer, but its set-up and path included lost rows."""


class Job:
    """`network.links.constants` must be set before `run_job`."""

    def __init__(
        self,
        network: Network,
        shards: Sequence[Shard],
        settings: Settings,
        warm_start: Floats | None,
    ) -> None:
        """`warm_start` (nodes, features) is the estimate from before the topology changed."""
        self.network, self._settings = network, settings
        self._data, self._warm_start = JobData(shards, settings), warm_start
        self._solver_class = load_solver(settings)
        self.log = DecisionLog()
        self.expects_restarts = False  # whether nodes may crash and return during this job
        self.miss_rate, self.free_share = 0.0, 1.0  # of links and of nodes; they time the checks
        self.is_rejoining = False  # whether the other nodes have already started it
        self.has_lost_rows = False  # whether `log` starts with decisions that more nodes made
        self.masker: Masker | None = None
        self.policy: SitePolicy | None = None  # set if any site of the network has one
        self._census: Census | None = None
        self.on_idle: Callable[[], None] = lambda: None
        self._solver: Solver | None = None
        self._penalized: tuple[float, SolverResult] | None = None  # once λ is chosen

    def run_job(self, use_knots: bool = False) -> FitResult:
        aggregator = self._create_aggregator()
        self._context = JobContext(aggregator, self._settings, self._get_start, self.on_idle)
        if not self.policy:
            with contextlib.suppress(_RefitFailed):
                return self._fit_model(use_knots)
            self.log.clear_entries()
            self.has_lost_rows, self._solver, self._penalized = False, None, None
            aggregator.rider = None
            return self._fit_model(use_knots)
        census = self._census = self.policy.run_census(aggregator)
        self._data.shards = [
            clear_columns(shard, census.rare_columns) for shard in self._data.shards
        ]
        is_replaced = census.has_restricted_site and issubclass(self._solver_class, Method)
        self._solver_class = TreeSolver if is_replaced else self._solver_class
        fit = self._fit_model(use_knots)
        fit.details["rare_features"] = census.rare_columns.tolist()
        fit.node_warnings["sums_only"] = np.array([is_replaced and bool(self.policy.restriction)])
        return fit

    @property
    def has_estimates(self) -> bool:
        return bool(self._penalized or self._get_iteration())

    def get_progress(self) -> tuple[Floats, Floats]:
        """Return the current values of λ, and the estimates (nodes, λ values, features)."""
        lams, theta, _ = self._get_current_theta(include_refit=True)
        return lams, self._data.transform.to_data(theta[..., 1:])

    def get_partial_fit(self, status: str) -> FitResult:
        """Return the penalized estimate as it stands when the job is cut short."""
        lams, theta, solved_by = self._get_current_theta(include_refit=False)
        index = (len(lams) - 1) // 2
        lam = None if np.isnan(lams[index]) else float(lams[index])
        return FitResult(status, lam, *self._data.to_data_units(theta[:, index]), solved_by)

    def count_milestones(self, index: int) -> int:
        """Return how many the node at `index` of the block has reached."""
        if not self.log.milestones:
            return 0
        count = self._context.aggregator.get_decision_counts()[1][index]
        return sum(milestone.decision_count <= count for milestone in self.log.milestones)

    def get_state(self) -> JobState:
        assert isinstance(self._solver, IterativeSolver)
        aggregator, checker = self._context.aggregator, self._problem.checker
        return JobState(
            self._solver.driver.get_state(),
            checker.state,
            aggregator.get_state(),
            self.network.outbox,
        )

    def set_state(self, state: JobState) -> None:
        assert isinstance(self._solver, IterativeSolver)
        self._problem.checker.state, self.network.outbox = state.checker, state.outbox
        self._context.aggregator.set_state(state.aggregator)
        self._solver.driver.set_state(state.solver)

    def _create_aggregator(self) -> Aggregator:
        network, settings = self.network, self._settings
        if settings.on_loss == "skip" and issubclass(self._solver_class, Method) and network.links:
            aggregator = TolerantAggregator(network, self.log, self.masker, self.miss_rate)
            aggregator.uptime = (1 - self.miss_rate) * self.free_share**2
            if self.is_rejoining:
                aggregator.rejoin_job()
            return aggregator
        return Aggregator(network, self.log, self.masker)

    def _fit_model(self, use_knots: bool) -> FitResult:
        settings, aggregator = self._settings, self._context.aggregator
        details = (
            {"imputed_means": self._data.impute_means(aggregator)}
            if settings.missing == "mean"
            else {}
        )
        if issubclass(self._solver_class, Baseline):
            fit = self._solver_class(aggregator, self._create_fitter()).fit_shards(
                self._data.shards
            )
            return replace(fit, details=fit.details | details)
        problem = self._problem = self._data.build_problem(self._context, self._needs_statistics())
        problem.max_columns = self._census.max_columns if self._census else None
        problem.expects_restarts = self.expects_restarts
        solver = self._solver = self._create_solver()
        statistics, lam = self._context.statistics, settings.lam
        if settings.fdr and statistics:
            lam = choose_fdr_lam(aggregator, problem, statistics)
        if isinstance(lam, str):
            fit = self._choose_lam(solver, use_knots)
        else:
            fit = self._create_fit(lam, self._solve_penalized(solver, lam))
        fit.details |= details
        if settings.holdout or settings.confidence:
            self._data.assess_fit(self._context, problem, fit, is_private=bool(self.policy))
        if self.log.is_inherited:
            fit.details["kept_progress"] = True
        if self._context.notes:
            fit.details["notes"] = sorted(self._context.notes)
        if isinstance(solver, IterativeSolver) and solver.driver.tau_choice:
            fit.details["tau"] = solver.driver.tau_choice._asdict()
        if settings.tol:
            aggregator.wait_for_all_nodes(is_final=True)
        node_count = self.network.links.constants.node_count
        if node_count > 1:
            is_reversed = find_reversed_nodes(self._data.shards, fit.coef, node_count)
            fit.node_warnings["reversed_labels"] = is_reversed
        return fit

    def _needs_statistics(self) -> bool:
        """A job at a given λ on generated data can skip the set-up sum."""
        settings, solver_class = self._settings, self._solver_class
        if settings.intercept or settings.standardize or isinstance(settings.lam, str):
            return True
        if settings.holdout or settings.confidence or settings.bits > 1:
            return True
        if self.expects_restarts:
            return True  # the one round that replaces it would have to wait for every neighbor
        if not issubclass(solver_class, Method):
            return getattr(solver_class, "needs_statistics") or bool(settings.data)  # noqa: B009
        if settings.data or settings.tau or settings.step or not solver_class.is_scale_invariant:
            return True
        is_wide = self._data.feature_count > 2 * SCREENED_FEATURE_COUNT
        return solver_class.is_self_tuning and (is_wide or self.network.links.constants.is_dense)

    def _create_solver(self) -> Solver:
        settings, solver_class = self._settings, self._solver_class
        if issubclass(solver_class, Solver):
            return solver_class(self._context)
        assert issubclass(solver_class, Method)
        is_alone = self.network.links.constants.node_count == 1
        if (
            is_alone
            and solver_class.is_self_tuning
            and settings.tol
            and settings.polish is not False
        ):
            return TreeSolver(self._context)  # the exact step sends nothing
        spec = SOLVERS.get(settings.method)
        if spec and "tau" not in spec.options:
            self._context.settings = replace(settings, tau=None)
        return IterativeSolver(self._context, solver_class)

    def _choose_lam(self, solver: Solver, use_knots: bool) -> FitResult:
        settings, problem, statistics = self._settings, self._problem, self._context.statistics
        assert statistics
        path_class = CrossValidatedPath if settings.lam == "cv" else RegularizationPath
        path = (
            path_class(statistics, problem.penalty)
            if problem.is_quadratic
            else LikelihoodPath(statistics, problem.penalty)
        )
        if isinstance(path, LikelihoodPath):
            path.score_grid(self._context, problem)
        elif use_knots and settings.lam == "bic" and isinstance(problem.penalty, L1):
            score_knots(problem.designs[0], path)
        if isinstance(path, CrossValidatedPath):
            cross_validate(self._context, problem, path)
        elif not path.is_complete and isinstance(solver, IterativeSolver) and not settings.tol:
            result = SolverResult(score_iterates(solver, problem, path), "iterates")
            fit = self._create_fit(path.best.lam, result)
            return replace(fit, status="budget", details=fit.details | {"path": path.to_table()})
        elif not path.is_complete:
            solver.score_path(problem, path)
        fit = self._fit_chosen_lam(solver, path)
        fit.details["path"] = path.to_table()
        if isinstance(path, CrossValidatedPath) and is_predictive(path):
            fit.warning_codes = [x for x in fit.warning_codes if x != "no_better_than_chance"]
        fit.warning_codes += ["path_truncated"] * path.is_truncated
        return fit

    def _fit_chosen_lam(self, solver: Solver, path: RegularizationPath) -> FitResult:
        problem, lam = self._problem, path.best.lam
        known, fit = None, None
        if path.best_solution is not None:
            known = SolverResult(path.best_solution[None], "aggregation", path.best)
        exact = known if path.is_solution_final else None
        refit = Refit(self._context, problem, solver)
        has_levels = self._has_levels(path)
        if has_levels or refit.is_applicable(path):
            penalized = known or (exact := self._solve_penalized(solver, lam))
            self._penalized = lam, penalized
            if has_levels:
                result = refit_levels(self._context, problem, solver, penalized)
            else:
                result = refit.refit_model(path, penalized)
            if result:
                fit = self._assemble_fit(lam, result.theta, result.solved_by, result.is_significant)
                fit.details, fit.node_details = result.details, result.node_details
            elif self.has_lost_rows:
                raise _RefitFailed
            elif not exact and isinstance(solver, IterativeSolver) and not solver.driver.is_exact:
                solver.driver.start_iteration(problem, np.array([lam]), penalized.beta, None)
        fit = fit or self._create_fit(lam, exact or self._solve_penalized(solver, lam))
        fit.node_warnings["stuck_sensor"] = refit.is_stuck
        return fit

    def _has_levels(self, path: RegularizationPath) -> bool:
        settings, statistics = self._settings, path.statistics
        is_allowed = (
            statistics.is_quantized and settings.allows_refit and not settings.node_intercepts
        )
        return bool(is_allowed and path.best.degrees_of_freedom)

    def _solve_penalized(self, solver: Solver, lam: float) -> SolverResult:
        if isinstance(solver, IterativeSolver) and not self._settings.tol:
            solver.driver.start_iteration(self._problem, np.array([lam]))
            solver.driver.iterate_to_round(self._settings.max_rounds)
            return SolverResult(solver.driver.take_snapshot()[:, 0], "iterates")
        return solver.solve_problem(self._problem, lam, self._settings.tol)

    def _create_fit(self, lam: float, result: SolverResult) -> FitResult:
        is_better_than_chance, problem = True, self._problem
        if result.point and problem.row_count and problem.is_quadratic:
            is_better_than_chance = is_significant(result.point, problem.row_count, problem.width)
        theta = self._data.to_theta(problem, result.beta)
        fit = self._assemble_fit(lam, theta, result.solved_by, is_better_than_chance)
        statistics = self._context.statistics
        if self._settings.objective == "logistic":
            fit.details["logit_slope"] = 1.0
        elif result.point and problem.is_quadratic and (not statistics or statistics.is_binary):
            mean = self._data.transform.scaling.response_center
            fit.details["logit_slope"] = compute_logit_slope(mean, *result.point[3:])
        return fit

    def _assemble_fit(
        self, lam: float, theta: Floats, solved_by: str, is_better_than_chance: bool
    ) -> FitResult:
        fit = FitResult("converged", float(lam), *self._data.to_data_units(theta), solved_by)
        fit.details["refit"] = None
        fit.warning_codes = [] if is_better_than_chance else ["no_better_than_chance"]
        if (statistics := self._context.statistics) and self._settings.basis == "identity":
            scaling = statistics.scaling
            fit.feature_scales = scaling.to_working_units(np.sqrt(statistics.curvature))
        return fit

    def _get_iteration(self) -> Iteration | None:
        return self._solver.driver.iteration if isinstance(self._solver, IterativeSolver) else None

    def _get_current_theta(self, include_refit: bool) -> tuple[Floats, Floats, str]:
        """Return the values of λ, the estimates, and how they were solved."""
        iteration, chosen = self._get_iteration(), self._penalized and [self._penalized[0]]
        if iteration:
            is_refit = iteration.problem is not self._problem
            if include_refit if is_refit else chosen in (None, iteration.lams.tolist()):
                theta = self._data.to_theta(iteration.problem, iteration.get_beta())
                return np.array(chosen or iteration.lams), theta, "iterates"
        if self._penalized:
            lam, result = self._penalized
            return (
                np.array([lam]),
                self._data.to_theta(self._problem, result.beta)[:, None],
                result.solved_by,
            )
        theta = np.zeros((len(self._data.shards), 1, 1 + self._data.feature_count))
        theta[..., 0] = self._data.transform.scaling.response_center
        if self._warm_start is not None:
            theta[:, 0, 1:] = self._data.transform.to_working(self._warm_start)
        requested = self._settings.lam
        return np.array([np.nan if isinstance(requested, str) else requested]), theta, "aggregation"

    def _get_start(self, problem: Problem, default_init: str) -> Floats:
        coef = self._warm_start
        if coef is None and (self._settings.init or default_init) == "local":
            baseline = LocalBaseline(self._context.aggregator, self._create_fitter())
            coef = baseline.fit_shards(self._data.shards).coef
        start = np.zeros((len(self._data.shards), problem.width))
        if coef is not None:
            start[:, -self._data.feature_count :] = self._data.transform.to_working(coef)
        return start

    def _create_fitter(self) -> Fitter:
        done: dict[str, Any] = {
            "missing": "refuse",
            "holdout": 0.0,
            "confidence": None,
            "method_option": (),
        }
        return Fitter(replace(self._settings, method="tree", refit="none", **done), fit_shard_alone)


def fit_shard_alone(shard: Shard, settings: Settings, use_knots: bool) -> FitResult:
    return Job(create_inline_network(), [shard], settings, None).run_job(use_knots)
