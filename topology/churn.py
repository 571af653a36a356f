"""`--churn`: crashes at random, as a function of the seed, the node and the round."""

import math
import re

import numpy as np

from sparsemesh.arrays import Bools, Ints
from sparsemesh.config import Settings
from sparsemesh.errors import InputError
from sparsemesh.topology.counter_rng import draw_uniform

_CHURN_STREAM = 3


class Churn:
    def __init__(self, settings: Settings, node_count: int) -> None:
        match = re.fullmatch(r"(\d*\.?\d+(?:e-\d+)?):(\d{1,9})", settings.churn or "")
        if not match or float(match[1]) >= 1 or not int(match[2]):
            raise InputError(
                f"--churn {settings.churn}: write P:ROUNDS, such as 0.01:4, "
                "with P below 1 and ROUNDS at least 1"
            )
        self._probability, self._duration = float(match[1]), int(match[2])
        self._seed, self._nodes = settings.seed, np.arange(node_count)
        self._max_rounds, self._return_rounds = settings.max_rounds, np.zeros_like(self._nodes)
        self._crashes_by_round: list[Ints] = []

    def find_down_nodes(self, round: int) -> Bools:
        """None is down once the budget of rounds is spent."""
        is_down = np.zeros(len(self._nodes), dtype=bool)
        if round < self._max_rounds:
            self._draw_crashes(round)
            recent = self._crashes_by_round[max(round + 1 - self._duration, 0) : round + 1]
            is_down[np.concatenate(recent)] = True
        return is_down

    def find_next_change(self, nodes: Ints, round: int) -> float:
        """The first round after `round` in which one of `nodes` crashes or returns."""
        is_down = self.find_down_nodes(round)[nodes]
        rounds = range(round + 1, self._max_rounds)
        return next(
            (r for r in rounds if (self.find_down_nodes(r)[nodes] != is_down).any()), math.inf
        )

    def _draw_crashes(self, last_round: int) -> None:
        """A node that is down cannot crash, so the rounds are drawn in order."""
        for round in range(len(self._crashes_by_round), last_round + 1):
            is_hit = draw_uniform(self._seed, _CHURN_STREAM, self._nodes, round) < self._probability
            self._crashes_by_round.append(
                nodes := np.flatnonzero(is_hit & (self._return_rounds <= round))
            )
            self._return_rounds[nodes] = round + self._duration
