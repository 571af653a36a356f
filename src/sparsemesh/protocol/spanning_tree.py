"""A block's position in the spanning tree, and one sum's progress up it."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np

from sparsemesh.arrays import Ints
from sparsemesh.protocol.neighborhood import DirectedRoutes, Neighborhood
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.protocol.transport import Messages

Sums = TypeVar("Sums")

_REDUCTIONS = {"max_": np.maximum, "min_": np.minimum}


def merge_fields(left: Any, right: Any) -> Any:
    """Add NamedTuples or lists element by element. `max_…` and `min_…` fields keep the extreme."""
    if isinstance(left, list):
        return list(map(merge_fields, left, right))
    if not isinstance(left, tuple):
        return None if left is None else left + right
    fields = zip(left._fields, left, right, strict=True)  # type: ignore[attr-defined]
    return type(left)(*(_REDUCTIONS.get(name[:4], merge_fields)(a, b) for name, a, b in fields))


class TreeLinks:
    """Nodes are indices into the block. A tree link's depth is that of its child end."""

    def __init__(self, links: Neighborhood, routes: DirectedRoutes | None = None) -> None:
        constants = routes or links.constants
        self.owner = links.owner
        self.height = links.constants.height
        self.is_child = constants.is_child
        self.root = int(constants.depth.argmin()) if constants.depth.min() == 0 else None
        self.parent_slot: dict[int, int] = {}
        self.child_slots: list[list[int]] = [[] for _ in links.nodes]
        self._slots_by_level = defaultdict[tuple[int, bool], list[int]](list)
        for slot in np.flatnonzero(constants.is_parent | constants.is_child).tolist():
            node, is_child = int(links.owner[slot]), bool(constants.is_child[slot])
            if is_child:
                self.child_slots[node].append(slot)
            else:
                self.parent_slot[node] = slot
            self._slots_by_level[int(constants.depth[node]) + is_child, is_child].append(slot)

    def get_slots(self, depth: int, is_to_child: bool) -> Ints:
        return np.array(self._slots_by_level.get((depth, is_to_child), ()), dtype=np.int64)


class Reduction(Generic[Sums]):
    """Children are merged in slot order, so the total does not depend on when they arrive."""

    def __init__(
        self,
        tree: TreeLinks,
        contribute: Callable[[int], Sums],
        merge: Callable[[Sums, Sums], Sums],
    ) -> None:
        self._tree, self._contribute, self._merge = tree, contribute, merge
        self._bodies: Messages = {}
        self._missing_counts = list(map(len, tree.child_slots))
        self._ready_nodes = [node for node, count in enumerate(self._missing_counts) if not count]

    def is_expected(self, slot: int) -> bool:
        node = int(self._tree.owner[slot])
        is_missing = self._missing_counts[node] > 0 and slot not in self._bodies
        return is_missing and self._tree.is_child[slot]

    def handle_message(self, slot: int, body: bytes) -> None:
        """A child that sends again is ignored."""
        node = int(self._tree.owner[slot])
        if self.is_expected(slot):
            self._bodies[slot] = body
            self._missing_counts[node] -= 1
            if not self._missing_counts[node]:
                self._ready_nodes.append(node)

    def clear_node(self, node: int) -> None:
        slots = self._tree.child_slots[node]
        for slot in slots:
            self._bodies.pop(slot, None)
        self._missing_counts[node] = len(slots)
        self._ready_nodes = [x for x in self._ready_nodes if x != node] + [node] * (not slots)

    def pop_ready_nodes(self) -> list[int]:
        """Return the nodes whose children have all reported since the last call."""
        ready_nodes, self._ready_nodes = self._ready_nodes, []
        return ready_nodes

    def compute_subtotal(self, node: int) -> Sums:
        own = self._contribute(node)
        bodies = map(self._bodies.pop, self._tree.child_slots[node])
        return reduce(self._merge, (decode_record(type(own), body) for body in bodies), own)

    def encode_subtotal(self, node: int) -> bytes:
        return encode_record(self.compute_subtotal(node))
