"""The refit's first sum: fits the link to the nodes' current scores, and screens the features."""

import math
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints
from sparsemesh.fitting.node_roles import (
    NodeRoles,
    assign_roles,
    find_single_class_nodes,
    normalize_model,
)
from sparsemesh.fitting.problem import Problem
from sparsemesh.fitting.refit_step import Expansion
from sparsemesh.fitting.solver import JobContext
from sparsemesh.fitting.within_node_start import find_common_direction
from sparsemesh.objectives.link_function import (
    LinkFunction,
    NodeLikelihood,
    NoiseHyperparameters,
    compute_correlation_statistic,
    compute_null_log_likelihood,
    fit_link_offset,
    get_uninformative_link,
)
from sparsemesh.solvers.working_set import MAX_FULL_GRAM_SIZE

MAX_CANDIDATES = 1024
_MIN_WIDE_CANDIDATES, _ALWAYS_CANDIDATE_COUNT = 128, 24
# A signal with this many nats for each feature is clear, so only the features that it leaves with
# a gradient of over `_CANDIDATE_Z` standard errors, and as many again, can matter.
_CLEAR_NATS_PER_FEATURE, _CANDIDATE_Z = 25, 2.0
# A feature is rare unless this many rows lie over this many standard deviations from its center.
_MIN_NONZERO_ROWS, _NONZERO_DEVIATIONS = 10, 1 / 3
_MIN_CONFOUNDED_NATS, _MIN_WITHIN_NODE_SHARE = 10, 0.1
_MAX_ROW_TERM = 64  # limits the mean over rows of a log-likelihood or of its gradient


class CalibrationSums(NamedTuple):
    evidence: Array
    row_count: int  # this and the next, at the nodes that give evidence
    positive_count: int
    single_class_count: int
    within_node_statistic: float  # each node's correlation of scores and signs, times its rows
    margin_sum: float
    score_squares: float
    excess_mistakes: float
    gradient: Array | None  # per standard deviation
    gradient_variance: float
    nonzero_counts: Ints | None
    null_log_likelihood: float | None  # if each node has its own base rate


class Calibration(NamedTuple):
    hyperparameters: NoiseHyperparameters
    log_likelihood: float
    log_likelihood_ratio: float  # against the base rate alone
    least_squares_scale: float  # the multiple of the score that best fits the signs
    excess_mistakes: float  # misclassified rows, less those of the penalized solution
    has_single_class_nodes: bool
    is_confounded: bool  # whether the fit comes from differences between nodes, not within them
    candidates: Ints  # the features that the next model may use
    rare_features: Ints  # those that it never may


class CalibratedModel(NamedTuple):
    theta: Floats  # (nodes, 1 + features): the offset, then working coefficients
    calibration: Calibration
    margins: list[Floats]
    links: list[LinkFunction]


class Calibrator:
    def __init__(
        self, context: JobContext, problem: Problem, penalized: Floats, is_correlated: bool
    ) -> None:
        """`penalized` is the solution that the refit must beat, shaped as `theta`.

        If the features are correlated, a small gradient does not rule one out.
        """
        self._is_correlated = is_correlated
        self._max_candidates = min(MAX_CANDIDATES, problem.max_columns or MAX_CANDIDATES)
        assert context.statistics
        self._context, self._problem, self._statistics = context, problem, context.statistics
        self._penalized, self._has_node_intercepts = penalized, context.settings.node_intercepts
        pairs = zip(problem.designs, penalized[:, 0], strict=True)
        self.signs = [np.sign(design.y + center) for design, center in pairs]
        self.scales = np.sqrt(context.statistics.curvature)  # zero for features that are excluded
        self.roles = NodeRoles.create_ordinary(len(self.signs))
        self._baseline_scores = self._compute_scores(penalized)
        node_count = context.aggregator.network.links.constants.node_count
        mean = context.statistics.response_mean
        self._is_single_class = find_single_class_nodes(self.signs, mean, node_count)
        self._is_single_class &= not self._has_node_intercepts

    def calibrate_first_model(self, theta: Floats) -> CalibratedModel:
        model = self.calibrate_model(theta, None)
        if model.calibration.has_single_class_nodes:
            self.roles, ordinary_sums = assign_roles(
                self._context.aggregator,
                self.signs,
                self._compute_scores(theta),
                self._is_single_class,
                self._statistics.row_count,
            )
            if ordinary_sums:
                has_intercept = bool(self._context.settings.intercept)
                theta = normalize_model(theta, ordinary_sums, has_intercept)
            model = self.calibrate_model(theta, None)
        self.scales[model.calibration.rare_features] = 0
        if model.calibration.is_confounded:
            aggregator, theta = self._context.aggregator, theta.copy()
            theta[:, 1:] = find_common_direction(
                aggregator, self._problem, self.scales, theta[:, 1:]
            )
            theta[:, 0] = self._statistics.scaling.response_center
            other = self.calibrate_model(theta, None)
            model = max(model, other, key=lambda each: each.calibration.log_likelihood_ratio)
        return model

    def calibrate_model(self, theta: Floats, previous: CalibratedModel | None) -> CalibratedModel:
        theta = self._fit_node_offsets(theta, previous) if self._has_node_intercepts else theta
        scores, roles = self._compute_scores(theta), self.roles
        has_intercept = bool(self._context.settings.intercept) and not self._has_node_intercepts
        likelihoods = [
            NodeLikelihood(*x, has_intercept) for x in zip(self.signs, scores, strict=True)
        ]
        mistakes = self._count_mistakes(scores) - self._count_mistakes(self._baseline_scores)
        inverse_scales = 1 / np.where(self.scales > 0, self.scales, np.inf)
        max_unscreened = min(_ALWAYS_CANDIDATE_COUNT, self._max_candidates)
        is_screening = np.count_nonzero(self.scales) > max_unscreened

        def compute_sums(node: int) -> CalibrationSums:
            design, signs = self._problem.designs[node], self.signs[node]
            is_ordinary = bool(roles.is_ordinary[node])
            weights = (not roles.is_stuck[node]) * roles.get_row_weights(signs)
            # The gradient uses the last link that the nodes agreed on.
            link, margins = NoiseHyperparameters().get_typical_link(), likelihoods[node].margins
            stretch = previous.calibration.hyperparameters.score_scale if previous else 1
            link = previous.links[node] if previous else link
            row_gradients = weights * signs * link.compute_score(margins / stretch)
            gradient = design.multiply_transpose(row_gradients) * inverse_scales
            counts = None if previous else design.count_above(_NONZERO_DEVIATIONS * self.scales)
            return CalibrationSums(
                (is_ordinary * likelihoods[node].compute_evidence()).astype(np.float32),
                is_ordinary * len(signs),
                is_ordinary * int((signs > 0).sum()),
                int(self._is_single_class[node]),
                math.sqrt(len(signs)) * compute_correlation_statistic(signs, scores[node]),
                (weights * margins).sum(),
                float((weights * margins) @ margins),
                # A reversed node's mistakes count in favor, and a broken one's hardly at all.
                (1 - 2 * link.flip_rate) * mistakes[node] if previous else 0.0,
                gradient.astype(np.float32) if is_screening else None,
                float(row_gradients @ row_gradients),
                None if counts is None else np.minimum(counts, _MIN_NONZERO_ROWS).astype(np.int64),
                compute_null_log_likelihood(len(signs), (signs > 0).sum())
                if self._has_node_intercepts
                else None,
            )

        calibration = self._context.aggregator.all_reduce(
            "refit",
            compute_sums,
            lambda sums: self._decide_calibration(sums, theta),
            Calibration,
            get_bounds=self._bound_sums,
        )
        typical = calibration.hyperparameters.get_typical_link()
        links = [
            likelihood.infer_link(calibration.hyperparameters)
            if is_ordinary
            else (get_uninformative_link() if is_stuck else typical)
            for likelihood, is_ordinary, is_stuck in zip(likelihoods, *roles[:2], strict=True)
        ]
        return CalibratedModel(theta, calibration, [own.margins for own in likelihoods], links)

    def create_expansion(self, model: CalibratedModel) -> Expansion:
        def expand_rows(node: int) -> tuple[Floats, Floats]:
            signs, link, margins = self.signs[node], model.links[node], model.margins[node]
            weights = self.roles.get_row_weights(signs)
            information = weights * link.compute_information(margins)
            return signs * (
                information * margins + weights * link.compute_score(margins)
            ), information

        calibration = model.calibration
        scales = calibration.hyperparameters.score_scale, calibration.least_squares_scale
        return Expansion(model.theta, calibration.candidates, self.scales, expand_rows, *scales)

    def _fit_node_offsets(self, theta: Floats, previous: CalibratedModel | None) -> Floats:
        theta = np.column_stack([np.zeros(len(theta)), theta[:, 1:]])
        stretch = previous.calibration.hyperparameters.score_scale if previous else 1
        for node, scores in enumerate(self._compute_scores(theta)):
            link = previous and previous.links[node]
            theta[node, 0] = stretch * fit_link_offset(self.signs[node], scores / stretch, link)
        return theta

    def _bound_sums(self) -> list[float | None]:
        bound = _MAX_ROW_TERM * self._statistics.row_count
        node_count = self._context.aggregator.network.links.constants.node_count
        bounds = {
            "evidence": bound,
            "gradient": bound,
            "nonzero_counts": _MIN_NONZERO_ROWS * node_count,
        }
        return list(map(bounds.get, CalibrationSums._fields))

    def _decide_calibration(self, sums: CalibrationSums, theta: Floats) -> Calibration:
        root = self._context.aggregator.tree.root
        hyperparameters = NoiseHyperparameters.from_evidence(sums.evidence)
        null = compute_null_log_likelihood(sums.row_count, sums.positive_count)
        null = null if sums.null_log_likelihood is None else sums.null_log_likelihood
        ratio = float(sums.evidence[hyperparameters]) - null
        within_node_nats = sums.within_node_statistic**2 / (2 * max(sums.row_count, 1))
        is_rare = np.zeros(len(self.scales), dtype=bool)
        if sums.nonzero_counts is not None:
            is_rare = (sums.nonzero_counts < _MIN_NONZERO_ROWS) & (self._penalized[root, 1:] == 0)
        usable = np.flatnonzero((self.scales > 0) & ~is_rare)
        if sums.gradient is not None:
            z = np.abs(sums.gradient[usable]) / math.sqrt(sums.gradient_variance or 1)
            is_in_model = theta[root, 1:][usable] != 0
            is_clear = ratio > _CLEAR_NATS_PER_FEATURE * is_in_model.sum() > 0
            is_clear &= not self._is_correlated
            usable = usable[_screen_features(is_in_model, z, is_clear, self._max_candidates)]
        return Calibration(
            hyperparameters,
            ratio + null,
            ratio,
            abs(sums.margin_sum) / sums.score_squares if sums.margin_sum else 1.0,
            sums.excess_mistakes,
            sums.single_class_count > 0,
            ratio > max(_MIN_CONFOUNDED_NATS, within_node_nats / _MIN_WITHIN_NODE_SHARE),
            usable,
            np.flatnonzero(is_rare),
        )

    def _compute_scores(self, theta: Floats) -> list[Floats]:
        pairs = zip(self._problem.designs, theta, strict=True)
        return [design.multiply(own[1:]) + own[0] for design, own in pairs]

    def _count_mistakes(self, scores: list[Floats]) -> Floats:
        """Return each node's misclassified rows, weighted by class as the likelihood is."""
        get_weights, pairs = self.roles.get_row_weights, zip(scores, self.signs, strict=True)
        return np.array([get_weights(signs) @ ((own > 0) != (signs > 0)) for own, signs in pairs])


def _screen_features(is_in_model: Array, z: Floats, is_clear: bool, max_count: int) -> Ints:
    """Return the indices of the model's features, and of those with the largest gradients."""
    size = int(is_in_model.sum())
    if is_clear:
        count = size + 4 + 2 * int((z[~is_in_model] > _CANDIDATE_Z).sum())
        count = min(count, max(2 * size, _MIN_WIDE_CANDIDATES))
    else:
        count = len(z) if len(z) <= MAX_FULL_GRAM_SIZE else max(2 * size, _MIN_WIDE_CANDIDATES)
    ranking = np.argsort(-np.where(is_in_model, np.inf, z), kind="stable")
    return np.sort(ranking[: min(count, max_count)])
