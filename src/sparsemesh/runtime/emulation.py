"""Emulated loss and delay. Every process computes the same losses, from the seed."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from sparsemesh.arrays import Bools, Ints, group_indices
from sparsemesh.config import Settings
from sparsemesh.protocol.neighborhood import GraphConstants, Neighborhood
from sparsemesh.protocol.network import PacketEmulator, Step, TreeHop
from sparsemesh.runtime.clock import Clock, ClockTransit
from sparsemesh.runtime.packets import PacketLoss
from sparsemesh.topology.faults import FaultSchedule
from sparsemesh.topology.graph import Graph


class LossModel:
    """The losses on all links of a component, since a step ends when the last message arrives."""

    def __init__(
        self, faults: FaultSchedule, component: Graph, get_constants: Callable[[], GraphConstants]
    ) -> None:
        """`get_constants` returns those of the whole component, for its spanning tree."""
        self.faults, self.component, self._get_constants = faults, component, get_constants
        is_usable = faults.conditions.is_usable
        self._usable_links = component.link_indices[slice(None) if is_usable is None else is_usable]

    def simulate_step(
        self, hop: TreeHop | None, round: int, deadline: int
    ) -> tuple[int, Ints, Ints, Ints]:
        """Return the rounds taken, each link's transmissions and retries, and the undelivered."""
        ids, pending = self.component.links, self._usable_links
        if hop:
            pending = self._parent_links[hop.is_upward][hop.depth]
            pending = pending if hop.is_upward else self.component.reverse[pending]
        transmissions, retries = np.zeros((2, len(ids)), dtype=np.int64)
        round_count = 0
        while round_count == 0 or (pending.size and round + round_count < deadline):
            transmissions[pending] += self.faults.is_sending(ids[pending], round + round_count)
            retries[pending] = round_count
            pending = pending[self.faults.is_lost(ids[pending], round + round_count)]
            round_count += 1
        return round_count, transmissions, retries, pending

    @cached_property
    def _parent_links(self) -> list[list[Ints]]:
        """For the tree of decisions and then that of sums: the links to parents, by depth."""
        constants, levels = self._get_constants(), []
        for tree in (constants.routes or constants, constants):
            links = np.flatnonzero(tree.is_parent)
            depths = tree.depth[self.component.source[links]]
            levels.append([links[x] for x in group_indices(depths, constants.height + 1)])
        return levels


class Emulator:
    """A `LinkEmulator` for one block."""

    def __init__(
        self, links: Neighborhood, losses: LossModel | None, clock: Clock | None, settings: Settings
    ) -> None:
        self._losses, self._clock, self._nodes = losses, clock, links.nodes
        self._no_retries = np.zeros(len(links), dtype=np.int64)
        self.packet_losses: tuple[PacketEmulator, ...] = ()
        self._is_unusable: Bools | None = None
        if clock:
            self._clock_nodes = np.searchsorted(clock.table.nodes, links.nodes)
            self._clock_links = np.searchsorted(clock.table.ids, links.ids)
        if losses:
            self._out_links = np.searchsorted(losses.component.links, links.ids)
            self._in_links = losses.component.reverse[self._out_links]
            if (is_usable := losses.faults.conditions.is_usable) is not None:
                self._is_unusable = ~is_usable[links.ids]
            if mtu := settings.mtu:
                both = links.ids, losses.component.links[self._in_links]
                self.packet_losses = tuple(
                    PacketLoss(losses.faults, x, mtu, settings.seed) for x in both
                )

    def plan_step(
        self, hop: TreeHop | None, round: int, deadline: int, is_silent: Bools | None
    ) -> Step:
        step, retries = Step(), self._no_retries
        if self._losses:
            round_count, transmissions, retries, lost = self._losses.simulate_step(
                hop, round, deadline
            )
            step = Step(round_count, transmissions[self._out_links])
            retries = retries[self._out_links]
            if lost.size:
                is_delivered = np.ones(len(transmissions), dtype=bool)
                is_delivered[lost] = False
                step.is_sent = is_delivered[self._out_links]
                step.is_received = is_delivered[self._in_links]
        if self._clock:
            is_silent = self._is_unusable if is_silent is None else is_silent
            step.transit = ClockTransit(self._clock, self._clock_links, round, retries, is_silent)
        return step

    def find_busy_nodes(self, round: int) -> Bools:
        if self._clock:
            return self._clock.start_steps(self._clock_nodes, round)
        return np.zeros(len(self._nodes), dtype=bool)

    def find_crashed_nodes(self, round: int) -> Bools:
        if self._losses:
            return self._losses.faults.is_restarting(self._nodes, round)
        return np.zeros(len(self._nodes), dtype=bool)
