"""Chooses τ as in supplement C.4: a short run for each value, side by side, then one sum."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Floats
from sparsemesh.data.design_matrix import DesignMatrix
from sparsemesh.data.folds import FOLD_COUNT, assign_folds
from sparsemesh.fitting.iteration import open_channel
from sparsemesh.fitting.local_context import LocalFactory, build_node_loss_getter
from sparsemesh.fitting.path import compute_bic
from sparsemesh.fitting.solver import JobContext
from sparsemesh.methods import Method
from sparsemesh.objectives.local_loss import LocalLoss
from sparsemesh.protocol.encoding import Encoding
from sparsemesh.protocol.transport import ArrayFormat

# Times the features' mean square, so that the choice does not depend on the data's units.
_TAU_MULTIPLES = (1.0, 0.3, 0.1, 0.03, 0.01)
_STEP_COUNT = 20
# The first τ this near the best score wins: a small one predicts well early but converges late.
_SCORE_TOLERANCE = 0.02


class TauChoice(NamedTuple):
    """None stands for the method's own τ."""

    tried: list[float | None]
    scores: list[float]
    chosen: float | None


class TrialSums(NamedTuple):
    row_count: int
    deviance: Floats
    degrees_of_freedom: Floats


def choose_tau(
    context: JobContext,
    factory: LocalFactory,
    method_class: type[Method],
    lam: float,
    start: Floats,
) -> TauChoice:
    """`start` has shape (nodes, λ values, columns); its first λ is used."""
    return context.aggregator.log.run_step(
        TauChoice, lambda: _run_trials(context, factory, method_class, lam, start[:, :1])
    )


def _run_trials(
    context: JobContext,
    factory: LocalFactory,
    method_class: type[Method],
    lam: float,
    start: Floats,
) -> TauChoice:
    context.aggregator.wait_for_all_nodes(is_final=False)
    settings = replace(context.settings, on_loss="retry")
    problem, network = factory.problem, context.aggregator.network
    statistics = context.statistics
    assert statistics
    typical = float(statistics.curvature.mean()) or 1.0
    taus = [None, *(typical * multiple for multiple in _TAU_MULTIPLES)]
    local, test_designs = factory.create_local(np.array([lam]), settings), factory.loss.designs
    if settings.tau == "cv":
        training, test_designs = _split_rows(test_designs, settings.seed, network.links.nodes)
        divisor = local.loss.divisor * (1 - 1 / FOLD_COUNT)
        local = replace(
            local,
            loss=LocalLoss(training, problem.loss, divisor),
            get_node_losses=build_node_loss_getter(training, problem.loss, divisor),
        )
    methods = [
        method_class(replace(local, options=replace(settings, tau=tau)), start.copy())
        for tau in taus
    ]
    network.set_phase("tune")
    channel = open_channel(network, problem, factory.columns, methods[0])
    for _ in range(_STEP_COUNT):
        inbox = channel.exchange_iterates(np.concatenate([m.send() for m in methods], axis=1))
        both = inbox.own, inbox.theirs
        for index, method in enumerate(methods):
            own, theirs = (values[:, index : index + 1].copy() for values in both)
            method.receive(replace(inbox, own=own, received=theirs))
    # A node scores its neighbors' estimates: its own would favor a τ that ignores the others.
    estimates = np.concatenate([method.beta for method in methods], axis=1)
    received = network.exchange_arrays(estimates, ArrayFormat(Encoding())).theirs

    def score_estimates(node: int) -> TrialSums:
        design, (deviance, degrees) = test_designs[node], np.zeros((2, len(taus)))
        first, end = network.links.offsets[node : node + 2].tolist()
        for beta in received[first:end]:
            deviance += 2 * problem.loss.compute_value(design.y, design.multiply(beta)).sum(axis=1)
            degrees += list(map(problem.penalty.count_degrees_of_freedom, beta))
        return TrialSums(design.row_count * (end - first), deviance, degrees)

    def select_tau(sums: TrialSums) -> TauChoice:
        scores = sums.deviance / max(sums.row_count, 1)
        if settings.tau == "bic":
            degrees = sums.degrees_of_freedom / max(network.links.constants.link_count, 1)
            scores = np.array(
                [compute_bic(statistics, *x) for x in zip(scores, degrees, strict=True)]
            )
        scores = np.where(np.isnan(scores), np.inf, scores)
        # BIC is a logarithm, or else near 1, so a difference in it is already relative.
        limit = scores.min() + _SCORE_TOLERANCE * (1 if settings.tau == "bic" else scores.min())
        return TauChoice(taus, scores.tolist(), taus[int(np.argmax(scores <= limit))])

    return context.aggregator.all_reduce("tune", score_estimates, select_tau, TauChoice)


def _split_rows(
    designs: Sequence[DesignMatrix], seed: int, nodes: Sequence[int] | np.ndarray
) -> tuple[list[DesignMatrix], list[DesignMatrix]]:
    """Return each node's rows without its first fold, and that fold."""
    training, test = [], []
    for design, node in zip(designs, map(int, nodes), strict=True):
        is_test = (assign_folds(design.row_count, seed, node) == 0) & (design.row_count > 1)
        training.append(design.select_rows(~is_test))
        test.append(design.select_rows(is_test))
    return training, test
