"""Network time: when each node would be ready, given the links' delays and rates."""

from typing import NamedTuple

import numpy as np

from sparsemesh.arrays import Bools, Floats, Ints
from sparsemesh.protocol.neighborhood import LinkTable
from sparsemesh.topology.counter_rng import draw_uniform
from sparsemesh.topology.timing import TimingModel

_JITTER_STREAM, _STRAGGLER_STREAM = 2, 8


class Clock:
    """The times of a block's nodes, in seconds. Links are indices into the block's `table`."""

    def __init__(self, timing: TimingModel, seed: int, table: LinkTable) -> None:
        self._timing, self._seed, self.table = timing, seed, table
        self.times, self._queued_bytes = np.zeros((2, len(table.nodes))), np.zeros(len(table.nodes))
        self.now, self._finish_times = self.times  # the second is of each node's current step

    def start_steps(self, nodes: Ints, round: int) -> Bools:
        """Return which `nodes` are too late for this round. Each of the others starts a step."""
        send_times = self.now[nodes] + self._timing.step_time
        is_busy = (
            self._finish_times[nodes] > send_times * (1 + 1e-9)
        ) & self._timing.is_asynchronous
        self._finish_times[nodes[~is_busy]] = (send_times + self._draw_step_times(nodes, round))[
            ~is_busy
        ]
        return is_busy

    def send_frames(self, links: Ints, sizes: Ints, round: int, retries: Ints) -> Floats:
        """Return the arrival times of frames of `sizes` bytes. Each retry waits one round trip."""
        timing, senders, queued = self._timing, self.table.owner[links], self._queued_bytes
        queued[senders] = 0
        np.add.at(queued, senders, sizes.astype(float))
        duration = np.maximum(sizes / timing.bandwidth[links], queued[senders] / timing.uplink)
        latency = timing.latency[links]
        draws = draw_uniform(self._seed, _JITTER_STREAM, self.table.ids[links], round)
        step_times = (
            timing.step_time if timing.is_asynchronous else self._draw_step_times(senders, round)
        )
        sent_times = self.now[senders] + step_times + duration
        sent_times += retries * (duration + 2 * latency)
        np.maximum.at(self.now, senders, sent_times)
        return sent_times + latency + timing.jitter[links] * draws

    def receive_frames(self, links: Ints, arrival_times: Floats) -> None:
        np.maximum.at(self.now, self.table.owner[links], arrival_times)

    def _draw_step_times(self, nodes: Ints, round: int) -> Floats:
        timing, step_times = self._timing, np.full(len(nodes), self._timing.step_time)
        if timing.straggler_share:
            draws = draw_uniform(self._seed, _STRAGGLER_STREAM, self.table.nodes[nodes], round)
            step_times[draws < timing.straggler_share] *= timing.straggler_factor
        return step_times + timing.compute_time[nodes]


class ClockTransit(NamedTuple):
    """A `Transit`. `links` and `retries` are by slot."""

    clock: Clock
    links: Ints
    round: int
    retries: Ints
    is_silent: Bools | None  # such frames take no time

    def send_frames(self, slots: Ints, sizes: Ints) -> Floats:
        is_timed = slice(None) if self.is_silent is None else ~self.is_silent[slots]
        times, slots = np.zeros(len(slots)), slots[is_timed]
        times[is_timed] = self.clock.send_frames(
            self.links[slots], sizes[is_timed], self.round, self.retries[slots]
        )
        return times

    def receive_frames(self, slots: Ints, arrival_times: Floats) -> None:
        self.clock.receive_frames(self.links[slots], arrival_times)
