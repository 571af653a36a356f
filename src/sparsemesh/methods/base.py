"""The interface of an iterative method, and all that one may know."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sparsemesh.arrays import Bools, Floats
from sparsemesh.config.solver import SolverOptions
from sparsemesh.errors import RunError
from sparsemesh.methods.state import pack_attributes, unpack_attributes
from sparsemesh.objectives.local_loss import LocalLoss
from sparsemesh.objectives.penalties import Penalty
from sparsemesh.protocol.neighborhood import Inbox as Inbox
from sparsemesh.protocol.neighborhood import Neighborhood

# Maps (…, λ values, features) of one iteration to those of the next, linearly.
Transform = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Local:
    """A block's own data and settings. The nodes' loss + lam·penalty sum to the pooled problem."""

    loss: LocalLoss
    penalty: Penalty
    lam: Floats  # (nodes, λ values, 1)
    links: Neighborhood
    options: SolverOptions
    skips_lost: bool  # whether lost messages are skipped, not retransmitted
    # These two may cost counted rounds, so call them in `__init__` or not at all.
    # Over all nodes: the largest Hessian eigenvalue, and the mean diagonal entry.
    smoothness: Callable[[], tuple[float, float]]
    # A typical Hessian diagonal, the same at both ends of each link.
    get_link_curvature: Callable[[], Floats]
    get_node_losses: Callable[[], Sequence[LocalLoss]]  # `loss` as one object for each node
    seed: int
    is_asynchronous: bool = False
    # These two are for a method that is not `vectorized`.
    node: int = -1
    rng: Any = None  # a numpy Generator that `--seed` and the node determine

    def prox(self, point: Floats, step: Floats | float) -> Floats:
        return self.penalty.prox(point, step * self.lam)


class Method(ABC):
    """Each round, `send` gives the message and `receive` takes the neighbors' messages.

    `beta` is the estimate, of shape (nodes, λ values, features).
    """

    # These three may also be set on the instance, in `__init__`.
    sparse_messages: bool = True  # send only the non-zeros when that is shorter
    sends_by_link: bool = False  # `send` returns a row for each link, not for each node
    survives_loss: bool = False  # stays exact when messages are skipped

    default_init: ClassVar[str] = "zero"
    # One instance may run a whole block: it never combines the nodes' rows. Not inherited.
    vectorized: ClassVar[bool] = False
    # The attributes that a checkpoint holds; None means all. Not inherited.
    state_names: ClassVar[tuple[str, ...] | None] = None
    is_scale_invariant: ClassVar[bool] = False  # the loss need not be divided by the row count
    uses_metropolis_range: ClassVar[bool] = False  # so the launcher must compute it
    # It finds its constants for any problem, so it also solves the refit, iterates on a subset of
    # many features, is quantized by default, and may be finished by the exact step.
    is_self_tuning: ClassVar[bool] = False
    # Without these, `run` refuses `--directed` and `--false-nodes`.
    supports_directed: ClassVar[bool] = False
    tolerates_false_iterates: ClassVar[bool] = False
    # Only if `vectorized`: a paused node that is still computing also gets messages.
    receives_while_busy: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """A base class cannot make these two declarations for the code that a subclass adds."""
        super().__init_subclass__(**kwargs)
        cls.vectorized = vars(cls).get("vectorized", False)
        cls.state_names = vars(cls).get("state_names")

    def __init__(self, local: Local, beta: Floats) -> None:
        self.local, self.beta = local, beta

    def send(self) -> Any:
        return self.beta

    @abstractmethod
    def receive(self, inbox: Any) -> None:
        """`inbox` is an `Inbox`."""

    def set_paused_nodes(self, is_paused: Bools) -> None:  # noqa: B027
        """In the next round these nodes send nothing, and their estimates should not change."""

    def copy_state(self, previous: Any, transform: Transform) -> None:  # noqa: B027
        """Warm-start from `previous`, an instance that has iterated on a similar problem."""

    def get_state(self) -> dict[str, Any]:
        return pack_attributes(self, self._get_state_names())

    def set_state(self, state: dict[str, Any]) -> None:
        expected = set(self._get_state_names())
        # Without `state_names`, a method may add attributes after `__init__`.
        if expected - set(state) or (self.state_names is not None and set(state) - expected):
            raise ValueError(f"the method's state has {sorted(state)}; expected {sorted(expected)}")
        vars(self).update(unpack_attributes(self, state))

    def _get_state_names(self) -> tuple[str, ...]:
        return tuple(vars(self) if self.state_names is None else self.state_names)


def check_shape(values: Any, shape: tuple[int, ...], name: str) -> Floats:
    """Return `values`, or raise a RunError about `name` unless it is an array of `shape`."""
    if not isinstance(values, np.ndarray):
        raise RunError(f"{name} is {repr(values)[:40]}; expected an array of shape {shape}")
    if values.shape != shape:
        raise RunError(f"{name} has shape {values.shape}; expected {shape}")
    return values
