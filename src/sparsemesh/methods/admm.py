"""Over-relaxed decentralized ADMM, with a self-tuning penalty for each link and feature."""

import math
from typing import Any

import numpy as np

from sparsemesh.arrays import Array, Bools, Floats
from sparsemesh.methods.base import Local, Method, Transform
from sparsemesh.methods.local_solver import LocalSolver
from sparsemesh.protocol.neighborhood import Inbox

# All four were tuned on generated problems over the built-in graph families.
_FIXED_TAU_FACTOR, _ADAPTIVE_TAU_FACTOR, _SMOOTH_TAU_FACTOR = 1.2, 0.65, 0.7
_LOG_MAX_TAU_GROWTH = math.log(25)
_SKIP_DAMPING = 0.2  # less relaxation when links are skipped; tuned at 1% to 30% loss
# τ stops changing after this many steps; ADMM with a fixed τ always converges.
_ADAPTIVE_STEP_COUNT = 200


class Admm(Method):
    """Each link has a penalty `tau`, a `dual`, and an `edge_consensus` that estimates 2β.

    A feature that is zero in the solution converges at the speed of the duals, which needs a large
    τ; a non-zero one needs a small τ. So τ rises for the features on whose sign a link's endpoints
    disagree. Both endpoints compute the same update, so no extra message is sent.

    When messages may be skipped, each one updates its half of the link's state, at both ends, only
    if it arrives: Douglas–Rachford splitting on random coordinates. Otherwise, on a dense graph τ
    is uniform, so a node keeps only the sum of its links' state.
    """

    survives_loss = True
    is_scale_invariant = True
    is_self_tuning = True
    receives_while_busy = True
    vectorized = True
    state_names = ("beta", "dual", "edge_consensus", "tau", "tau_exponent", "step_count")

    def __init__(self, local: Local, beta: Floats) -> None:
        super().__init__(local, beta)
        links = local.links
        self.sends_by_link = local.skips_lost
        self._is_summed = links.constants.is_dense and not local.skips_lost
        self._is_adaptive = bool(local.penalty.is_separable and local.lam.any()) and not (
            local.options.tau or self._is_summed
        )
        # Graphs that mix slowly gain from more relaxation.
        self._relaxation = 1.95 - 0.17 * math.sqrt(min(links.constants.spectral_gap, 1))
        self._relaxation -= local.skips_lost * _SKIP_DAMPING
        self.tau = self._base_tau = self._compute_base_tau()
        self.tau_exponent: Array = np.zeros(1, np.float32)  # from 0 to 1
        self.step_count: Any = 0  # for each link, if messages may be skipped
        shape = (len(beta) if self._is_summed else len(links), *beta.shape[1:])
        self.dual, self.edge_consensus = np.zeros((2, *shape))
        if local.skips_lost:
            self.step_count = np.zeros((len(links), 1, 1), dtype=np.int64)
            self.tau_exponent = np.zeros(shape, np.float32)
            self.edge_consensus += 2 * links.spread(beta)
        ridge = self._compute_ridge()
        self._solver = LocalSolver(local, ridge)
        self.beta = self._solver.solve_subproblem(beta, ridge, ridge * beta)
        self._start, self._is_paused = beta, np.zeros((len(beta), 1, 1), dtype=bool)

    def set_paused_nodes(self, is_paused: Bools) -> None:
        self._is_paused = is_paused[:, None, None]

    def send(self) -> Floats:
        if self.sends_by_link:
            return np.broadcast_to(self.local.links.spread(self.beta), self.dual.shape)
        return self.beta

    def receive(self, inbox: Inbox) -> None:
        links = inbox.links
        if self.local.skips_lost:
            self._receive_partially(inbox)
            return
        if self._is_summed:
            self._update_links(links.degree * inbox.own, inbox.sum(), True)
        else:
            self._update_links(links.spread(inbox.own), inbox.theirs, True)
        self.beta = self._solve_subproblem(self.beta)

    def copy_state(self, previous: "Admm", transform: Transform) -> None:
        if self.local.skips_lost or previous.step_count:
            self.dual, self.edge_consensus = map(
                transform, (previous.dual, previous.edge_consensus)
            )
            self.step_count = 1 * (previous.step_count > 0)
            if self._is_adaptive and np.array_equal(self.local.lam, previous.local.lam):
                self.tau_exponent = transform(previous.tau_exponent).astype(np.float32)
                self._update_tau()
            self.beta = self._solve_subproblem(self._start)

    def get_link_arrays(self) -> list[Array]:
        """The state by link. The other end's `dual` has the opposite sign; the rest is equal."""
        return [self.dual, self.edge_consensus, self.tau_exponent, self.step_count]

    def rebuild_links(self, is_unknown: Bools, is_estimated: Bools) -> None:
        """Set lost duals so that `beta` is stationary at their owners.

        `is_estimated` marks those that the other end has set so. They hold that end's whole
        subgradient of the penalty, which is then shared.
        """
        local, links = self.local, self.local.links
        self.dual[is_unknown], self.step_count[is_unknown] = 0, 1
        self.edge_consensus[is_unknown] = 2 * self.beta[links.owner[is_unknown]]
        excess = -local.loss.gradient(self.beta) - links.total(self.dual)
        for node in np.unique(links.owner[is_unknown | is_estimated]).tolist():
            subgradient = np.array(list(map(local.penalty.compute_subgradient, self.beta[node])))
            is_own = links.owner == node
            is_set, share = (is_unknown & is_own, 1.0)
            if not is_set.any():
                is_set, share = is_estimated & is_own, 0.5
            self.dual[is_set] += (
                share * (excess[node] - local.lam[node] * subgradient) / is_set.sum()
            )
        self._update_tau()

    def _receive_partially(self, inbox: Inbox) -> None:
        """Both ends put the link's consensus in place of a lost iterate, which skips its part."""
        is_sent, is_received = (
            np.ones_like(self.step_count, bool) if mask is None else mask[:, None, None]
            for mask in (inbox.delivered, inbox.arrived)
        )
        is_mutual = is_sent & is_received
        # Until their first exchange, the two ends have different consensus values.
        is_shared, consensus = is_mutual | (self.step_count > 0), self.edge_consensus / 2
        own = np.where(is_sent & is_shared, inbox.own, consensus)
        theirs = np.where(is_received & is_shared, inbox.theirs, consensus)
        self._update_links(own, theirs, is_mutual)
        is_idle = (
            self._is_paused if self.local.is_asynchronous else inbox.links.minimum(~is_received)
        )
        if not is_idle.all():
            self.beta = np.where(is_idle, self.beta, self._solve_subproblem(self.beta))

    def _update_links(self, own: Floats, theirs: Floats, is_mutual: Bools | bool) -> None:
        # In place where possible: on large graphs, temporaries cost as much as the arithmetic.
        work = own - theirs
        work *= self.tau
        work *= self._relaxation
        self.dual += work
        np.add(own, theirs, out=work)
        work -= self.edge_consensus
        # Before the first step there is no consensus value to extrapolate from.
        work *= 1 + (self._relaxation - 1) * (self.step_count > 0)
        self.edge_consensus += work
        is_adapting = is_mutual & (self.step_count < _ADAPTIVE_STEP_COUNT)
        self.step_count = self.step_count + is_mutual
        if self._is_adaptive and is_adapting is not False:
            # The exponent rises more slowly than it falls, or τ would oscillate.
            is_disputed, old = np.multiply(own, theirs, out=work) <= 0, self.tau_exponent
            new = 0.5 * old + is_disputed * (0.3 + 0.2 * old)
            self.tau_exponent = new if is_adapting is True else np.where(is_adapting, new, old)
            self._update_tau()

    def _update_tau(self) -> None:
        if self._is_adaptive:
            self.tau = self._base_tau * np.exp(_LOG_MAX_TAU_GROWTH * self.tau_exponent)

    def _solve_subproblem(self, start: Floats) -> Floats:
        linear_term = self.tau * self.edge_consensus
        linear_term -= self.dual
        if not self._is_summed:
            linear_term = self.local.links.total(linear_term)
        return self._solver.solve_subproblem(start, self._compute_ridge(), linear_term)

    def _compute_ridge(self) -> Floats:
        links = self.local.links
        return 2 * (self.tau * links.degree if self._is_summed else links.total(self.tau))

    def _compute_base_tau(self) -> Floats:
        """Balance the data's curvature against the graph's slowest mode."""
        local, constants = self.local, self.local.links.constants
        weights = constants.mixing_weights[:, None, None]
        if self._is_summed:
            weights = np.full((1, 1, 1), constants.node_count / constants.link_count)
        if local.options.tau:
            return np.full(weights.shape, local.options.tau)
        gap = min(constants.spectral_gap, 1)
        factor = _ADAPTIVE_TAU_FACTOR if self._is_adaptive else _FIXED_TAU_FACTOR
        factor = factor if local.lam.any() else _SMOOTH_TAU_FACTOR
        return factor / math.sqrt(gap * (2 - gap)) * weights * local.get_link_curvature()
