"""One sum's progress up a tree whose links lose messages and whose nodes restart."""

from typing import Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Bools
from sparsemesh.protocol.link_header import HAS_RESTARTED, Delivery
from sparsemesh.protocol.spanning_tree import Reduction, TreeLinks


class Subtotal(NamedTuple):
    sum_index: int
    body: bytes


class Upload:
    """A node keeps its subtotal, and sends it again if its parent restarts."""

    def __init__(self, tree: TreeLinks, reduction: Reduction[Any], sum_index: int) -> None:
        self._tree, self._reduction, self._sum_index = tree, reduction, sum_index
        self._ready_nodes = set[int]()  # those that have all their children's subtotals
        self._subtotals: dict[int, Subtotal] = {}  # these two by slot
        self._unsent: dict[int, Subtotal] = {}
        self._repeated_slots = set[int]()

    @property
    def is_complete(self) -> bool:
        return self._tree.root in self._ready_nodes

    def compute_total(self) -> Any:
        assert self._tree.root is not None
        return self._reduction.compute_subtotal(self._tree.root)

    def clear_nodes(self, is_crashed: Bools) -> None:
        for node in np.flatnonzero(is_crashed).tolist():
            self._reduction.clear_node(node)
            self._ready_nodes.discard(node)
            for subtotals in (self._subtotals, self._unsent):
                subtotals.pop(self._tree.parent_slot.get(node, -1), None)

    def take_subtotals(self, received: dict[int, Subtotal]) -> None:
        """Leaves those of later sums, which a restarted node has yet to reach."""
        for slot in [slot for slot, each in received.items() if each.sum_index <= self._sum_index]:
            if (subtotal := received.pop(slot)).sum_index == self._sum_index:
                self._reduction.handle_message(slot, subtotal.body)

    def add_contributions(self, is_informed: Bools, has_crashed: Bools) -> None:
        self._ready_nodes.update(self._reduction.pop_ready_nodes())
        for node in sorted(self._ready_nodes):
            if is_informed[node] and node != self._tree.root:
                self._ready_nodes.remove(node)
                slot, body = self._tree.parent_slot[node], self._reduction.encode_subtotal(node)
                self._subtotals[slot] = self._unsent[slot] = Subtotal(self._sum_index, body)
                self._repeated_slots.update([slot] if has_crashed[node] else [])

    def create_messages(self, is_current: Bools) -> dict[int, Subtotal]:
        """The sum may have ended without a repeat, so only a node that would know sends one."""
        return {
            slot: subtotal
            for slot, subtotal in self._unsent.items()
            if slot not in self._repeated_slots or is_current[self._tree.owner[slot]]
        }

    def finish_round(self, delivery: Delivery, sent: dict[int, Subtotal]) -> None:
        for slot in np.flatnonzero(delivery.has_flag(HAS_RESTARTED)).tolist():
            if slot in self._subtotals:
                self._unsent[slot] = self._subtotals[slot]
                self._repeated_slots.add(slot)
        for slot in sent:
            if delivery.is_sent[slot]:
                del self._unsent[slot]
