"""Runs a method that is not `vectorized` as one instance for each node of a block."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from sparsemesh.arrays import Bools, Floats
from sparsemesh.errors import RunError
from sparsemesh.methods.base import Local, Method, Transform, check_shape
from sparsemesh.methods.state import pack_value, unpack_value
from sparsemesh.protocol.neighborhood import Inbox, LinkTable, Neighborhood

# Separates these draws from the other streams of `--seed`.
_RANDOM_STREAM = 0x6D657468
_RANDOM_STATE_KEY = "np.random"
_FORMAT_ATTRIBUTES = ("sparse_messages", "sends_by_link")


class PerNodeMethod(Method):
    """Each instance gets only its node's rows, links and messages, in either runtime.

    While an instance runs, `np.random` draws from a stream that is seeded for its node.
    """

    method_class: ClassVar[type[Method]]

    def __init__(self, local: Local, beta: Floats) -> None:
        self.local, self._row_shape = local, beta.shape[1:]
        self._slots = [slice(*pair) for pair in pairwise(local.links.offsets.tolist())]
        self._links = [_NodeLinks(local.links, *pair) for pair in enumerate(self._slots)]
        self._bit_generators = [
            np.random.MT19937([local.seed, _RANDOM_STREAM, node])
            for node in local.links.nodes.tolist()
        ]
        self._instances: list[Method] = []
        self._is_paused = np.zeros(len(beta), dtype=bool)
        with restore_bit_generator():
            for index in self._iterate_nodes():
                own_beta = beta[index : index + 1].copy()
                self._instances.append(self.method_class(self._select_local(index), own_beta))
        for name in _FORMAT_ATTRIBUTES:
            value, *other_values = {bool(getattr(each, name)) for each in self._instances}
            if other_values:
                raise RunError(f"Method.{name} differs between nodes; expected one value")
            setattr(self, name, value)

    @property
    def beta(self) -> Floats:  # type: ignore[override]
        shape = (1, *self._row_shape)
        return np.concatenate(
            [check_shape(instance.beta, shape, "Method.beta") for instance in self._instances]
        )

    def set_paused_nodes(self, is_paused: Bools) -> None:
        self._is_paused = is_paused

    def send(self) -> Floats:
        messages = []
        with restore_bit_generator():
            for index in self._iterate_nodes():
                shape = (len(self._links[index]) if self.sends_by_link else 1, *self._row_shape)
                message = (
                    np.zeros(shape) if self._is_paused[index] else self._instances[index].send()
                )
                messages.append(check_shape(message, shape, "Method.send()"))
        return np.concatenate(messages)

    def receive(self, inbox: Inbox) -> None:
        theirs = inbox.theirs
        with restore_bit_generator():
            for index in self._iterate_nodes():
                if self._is_paused[index]:
                    continue
                slots = self._slots[index]
                own = inbox.own[slots if self.sends_by_link else slice(index, index + 1)]
                node_inbox = Inbox(self._links[index], own, theirs[slots])
                if inbox.arrived is not None and not inbox.arrived[slots].all():
                    node_inbox.arrived = inbox.arrived[slots]
                if inbox.delivered is not None:
                    node_inbox.delivered = inbox.delivered[slots]
                self._instances[index].receive(node_inbox)

    def copy_state(self, previous: "PerNodeMethod", transform: Transform) -> None:
        with restore_bit_generator():
            for index in self._iterate_nodes():
                self._instances[index].copy_state(previous._instances[index], transform)

    def get_state(self) -> dict[str, Any]:
        """Return the values by attribute name, and then by the node's index as text."""
        state = defaultdict[str, dict[str, Any]](dict)
        for index, instance in enumerate(self._instances):
            random_state = {_RANDOM_STATE_KEY: pack_value(self._bit_generators[index].state)}
            for name, value in (instance.get_state() | random_state).items():
                state[name][str(index)] = value
        return dict(state)

    def set_state(self, state: dict[str, Any]) -> None:
        for index, instance in enumerate(self._instances):
            key = str(index)
            own = {name: values[key] for name, values in state.items() if key in values}
            self._bit_generators[index].state = unpack_value(own.pop(_RANDOM_STATE_KEY))
            instance.set_state(own)

    def _iterate_nodes(self) -> Iterator[int]:
        """Yield each node's index, with `np.random` set to that node's stream."""
        for index, bit_generator in enumerate(self._bit_generators):
            np.random.mtrand.set_bit_generator(bit_generator)
            yield index

    def _select_local(self, index: int) -> Local:
        local, slots = self.local, self._slots[index]
        loss = local.get_node_losses()[index]

        def get_link_curvature() -> Floats:
            curvature = local.get_link_curvature()
            is_by_link = curvature.ndim == 3
            return (curvature[slots] if is_by_link else curvature).copy()

        return replace(
            local,
            loss=loss,
            lam=local.lam[index : index + 1].copy(),
            links=self._links[index],
            get_link_curvature=get_link_curvature,
            get_node_losses=lambda: [loss],
            node=int(local.links.nodes[index]),
            rng=np.random.Generator(self._bit_generators[index]),
        )


class _NodeLinks(Neighborhood):
    """The node at `index` of the block `links`, whose out-links are `slots`."""

    def __init__(self, links: Neighborhood, index: int, slots: slice) -> None:
        rows, owner, constants = slice(index, index + 1), links.owner[slots], links.constants
        super().__init__(
            LinkTable(links.nodes[rows], owner - index, links.neighbors[slots], links.ids[slots])
        )
        self.constants = constants._replace(
            depth=constants.depth[rows],
            is_parent=constants.is_parent[slots],
            is_child=constants.is_child[slots],
            mixing_weights=constants.mixing_weights[slots],
            metropolis_weights=constants.metropolis_weights[slots],
            routes=constants.routes and constants.routes.select_block(rows, slots),
        )

    def spread(self, by_node: Floats) -> Floats:
        """Return a row for each link, where the base class returns one row that broadcasts."""
        by_link = np.empty((len(self), *by_node.shape[1:]), by_node.dtype)
        by_link[:] = by_node
        return by_link


@cache
def build_per_node_class(method_class: type[Method], adapter: type[PerNodeMethod]) -> type[Method]:
    """Return a subclass of `adapter` that runs `method_class` and has its declarations."""
    declarations = {name: getattr(method_class, name) for name in Method.__annotations__}
    attributes = declarations | {"method_class": method_class, "vectorized": True}
    attributes["receives_while_busy"] = False
    return type(method_class.__name__, (adapter,), attributes)


@contextlib.contextmanager
def restore_bit_generator() -> Iterator[None]:
    previous = np.random.mtrand.get_bit_generator()
    try:
        yield
    finally:
        np.random.mtrand.set_bit_generator(previous)
