"""Network-wide decisions: sums go up a spanning tree, and the root's decision comes down.

While a method iterates, both ride on its messages, so no round is lost to them. Each node forwards
as soon as it can, and a decision carries the step at which all nodes apply it. Without a method,
the tree's levels take turns and only their links carry messages.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from sparsemesh.arrays import Ints
from sparsemesh.protocol.decision_log import DecisionLog
from sparsemesh.protocol.network import Network, TreeHop
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.protocol.spanning_tree import Reduction, Sums, TreeLinks, merge_fields

Decision = TypeVar("Decision")


class Rider(Protocol):
    """An iteration that goes on while a decision is made."""

    phase: str
    step_count: int
    receives_while_busy: bool

    def run_step(self) -> None:
        """Call `Network.exchange_arrays` once."""

    def poll_step(self) -> bool:
        """Return whether the last step is still being computed."""


class ReductionSteps(NamedTuple):
    contribute: Callable[[int], Any]
    merge: Callable[[Any, Any], Any]
    decide: Callable[[Any], bytes]


class Masker(Protocol):
    def mask_reduction(self, reduction: ReductionSteps, bounds: Any) -> ReductionSteps:
        """Return steps that reach the same decision, and hide each node's contribution."""


class Announcement(NamedTuple):
    effective_step: int  # of the rider
    body: bytes


@dataclass
class AggregatorState:
    announcement: Announcement | None = None  # once the block has it, until it takes effect


class Aggregator:
    """`contribute` takes an index into the block. `decide` and `poll` run only at the root."""

    is_tolerant = False  # whether nodes may miss rounds

    def __init__(self, network: Network, log: DecisionLog, masker: Masker | None = None) -> None:
        self.masker = masker
        self.network, self.log, self.tree = network, log, TreeLinks(network.links)
        routes = network.links.constants.routes
        self._down_tree = TreeLinks(network.links, routes) if routes else self.tree
        self.uptime = 1.0  # the expected share of steps in which a link carries an iterate
        self.rider: Rider | None = None
        self._state = AggregatorState()
        # The last round in which each node was down. Only a `TolerantAggregator` outlives a crash.
        self.crash_rounds = np.full(len(network.links.nodes), np.iinfo(np.int64).min)
        self.on_root_crash: Callable[[], None] = lambda: None

    def get_state(self) -> Any:
        return self._state

    def set_state(self, state: Any) -> None:
        self._state = state

    def all_reduce(
        self,
        phase: str,
        contribute: Callable[[int], Sums],
        decide: Callable[[Sums], Decision],
        decision_type: Any,
        merge: Callable[[Sums, Sums], Sums] = merge_fields,
        get_bounds: Callable[[], Any] = lambda: None,
    ) -> Decision:
        """Return `decide(total)` at every node. Contributions and decisions are records.

        A reduction with its own `merge` is no sum, and is never masked. `get_bounds` only makes
        a masked sum smaller; see `fixed_point.pack_sums`.
        """

        def run_sum() -> bytes:
            steps = ReductionSteps(
                contribute, merge, lambda total: encode_record(decide(total), decision_type)
            )
            if self.masker and merge is merge_fields:
                steps = self.masker.mask_reduction(steps, get_bounds())
            return self._run_reduction(phase, Reduction(self.tree, *steps[:2]), steps.decide)

        return decode_record(decision_type, self.log.run_step(bytes, run_sum))

    def iterate_until(
        self,
        phase: str,
        poll: Callable[[], Decision | None],
        decision_type: Any,
        on_idle: Callable[[], None],
    ) -> Decision:
        """Run the rider until `poll` returns a decision and all nodes have it.

        `on_idle` is called before each step, when the whole state can be saved or restored.
        """
        rider = self.rider
        assert rider

        def poll_encoded() -> bytes | None:
            decision = poll()
            return None if decision is None else encode_record(decision, decision_type)

        def run_steps() -> bytes:
            self.network.set_phase(rider.phase, phase)
            return self._poll_root(poll_encoded, on_idle)

        return decode_record(decision_type, self.log.run_step(bytes, run_steps))

    def get_decision_counts(self) -> tuple[int, Ints]:
        """Return how many decisions are in effect, and how many of them each node has.

        Here no node is ever behind, so they are not counted.
        """
        return 0, np.zeros(len(self.crash_rounds), dtype=np.int64)

    def run_unchecked_step(self) -> None:
        """Run the rider once, in a phase that no decision ends."""
        assert self.rider
        self.rider.run_step()

    def wait_for_all_nodes(self, is_final: bool) -> None:
        """Return once all nodes have every decision. Here they always do."""

    def _poll_root(self, poll: Callable[[], bytes | None], on_idle: Callable[[], None]) -> bytes:
        assert self.rider
        while True:
            on_idle()
            is_polling = self.tree.root is not None and self._state.announcement is None
            if is_polling and (body := poll()) is not None:
                self._announce_decision(self.rider, body)
            if (body := self._run_step(self.rider, None)) is not None:
                return body

    def _run_reduction(
        self, phase: str, reduction: Reduction[Sums], decide: Callable[[Sums], bytes]
    ) -> bytes:
        if self.rider:
            return self._reduce_on_iterates(self.rider, phase, reduction, decide)
        return self._reduce_by_levels(phase, reduction, decide)

    def _reduce_by_levels(
        self, phase: str, reduction: Reduction[Sums], decide: Callable[[Sums], bytes]
    ) -> bytes:
        network, tree = self.network, self.tree
        network.set_phase(phase)
        for depth in range(tree.height, 0, -1):
            slots = tree.get_slots(depth, is_to_child=False).tolist()
            messages = {slot: reduction.encode_subtotal(int(tree.owner[slot])) for slot in slots}
            expected = tree.get_slots(depth, is_to_child=True)
            received = network.send_messages(TreeHop(depth, True), messages, expected)
            for slot, subtotal in received.items():
                reduction.handle_message(slot, subtotal)
        body = b"" if tree.root is None else decide(reduction.compute_subtotal(tree.root))
        tree = self._down_tree
        for depth in range(1, tree.height + 1):
            messages = dict.fromkeys(tree.get_slots(depth, is_to_child=True).tolist(), body)
            expected = tree.get_slots(depth, is_to_child=False)
            received = network.send_messages(TreeHop(depth, False), messages, expected)
            body = next(iter(received.values()), body)
        return body

    def _reduce_on_iterates(
        self, rider: Rider, phase: str, reduction: Reduction[Sums], decide: Callable[[Sums], bytes]
    ) -> bytes:
        self.network.set_phase(rider.phase, phase)
        while True:
            for node in reduction.pop_ready_nodes():
                if node == self.tree.root:
                    self._announce_decision(rider, decide(reduction.compute_subtotal(node)))
                else:
                    slot = self.tree.parent_slot[node]
                    self.network.outbox[slot] = reduction.encode_subtotal(node)
            if (body := self._run_step(rider, reduction)) is not None:
                return body

    def _announce_decision(self, rider: Rider, body: bytes) -> None:
        assert self.tree.root is not None
        self._state.announcement = Announcement(rider.step_count + self.tree.height, body)
        self._forward_message(self.tree.root, encode_record(self._state.announcement))

    def _forward_message(self, node: int, message: bytes) -> None:
        self.network.outbox.update(dict.fromkeys(self._down_tree.child_slots[node], message))

    def _run_step(self, rider: Rider, reduction: Reduction[Sums] | None) -> bytes | None:
        """Return the decision if it takes effect now; otherwise run one step."""
        state = self._state
        if state.announcement and state.announcement.effective_step <= rider.step_count:
            body, state.announcement = state.announcement.body, None
            return body
        rider.run_step()
        for slot, message in self.network.received.items():
            if reduction and reduction.is_expected(slot):
                reduction.handle_message(slot, message)
            else:
                state.announcement = state.announcement or decode_record(Announcement, message)
                self._forward_message(int(self.tree.owner[slot]), message)
        return None
