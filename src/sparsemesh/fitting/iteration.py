"""A method running on one problem, with a few values of λ side by side in each message."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sparsemesh.arrays import Array, Floats, Ints
from sparsemesh.config.solver import SolverOptions
from sparsemesh.errors import DivergenceError
from sparsemesh.fitting.problem import Problem
from sparsemesh.methods import Inbox, Local, Method
from sparsemesh.methods.base import check_shape
from sparsemesh.methods.per_node_messages import PerNodeMessageMethod
from sparsemesh.protocol.channel import Channel
from sparsemesh.protocol.encoding import Encoding, OpaqueEncoding
from sparsemesh.protocol.network import Network
from sparsemesh.protocol.transport import ArrayFormat

if TYPE_CHECKING:
    from sparsemesh.fitting.step_runner import StepRunner

_MAX_SQUARED_NORM = 1e200
_FALSE_DEVIATION = 10.0
_DTYPES = {"none": "<f8", "sparse": "<f8", "float32": "<f4", "int8": "i1"}


class IterationState(NamedTuple):
    step_count: int
    method: dict[str, Any]
    sent_sum: Floats | None
    received_sum: Floats | None


class Iteration:
    """A `Rider`. The method sees only `columns` of the problem; the others stay zero."""

    def __init__(
        self,
        network: Network,
        problem: Problem,
        lams: Floats,
        columns: Ints,
        method: Method,
        shape: tuple[int, ...],
        index: int,
    ) -> None:
        """`shape` is (nodes, λ values, `columns`). `index` counts the job's iterations."""
        self._network, self.problem, self.lams, self.columns = network, problem, lams, columns
        self.method, self._shape, self.phase = method, shape, problem.phase
        self._sent_shape = (len(network.links) if method.sends_by_link else shape[0], *shape[1:])
        self._sent_dtype: type = float
        if isinstance(method, PerNodeMessageMethod):
            self._sent_shape, self._sent_dtype = (len(network.links), 1, 1), object
            method.tamper = self._falsify_values
        self.receives_while_busy = method.receives_while_busy
        self._runner: StepRunner | None = None
        self._backlog: list[Inbox] = []  # what arrived during the runner's step
        if network.is_free_running and method.local.skips_lost:
            from sparsemesh.fitting import step_runner  # its imports would slow every node's start

            self._runner = step_runner.StepRunner()
        self.channel = open_channel(network, problem, columns, method)
        self.index, self.step_count = index, 0
        if method.local.skips_lost:
            self.channel.allocate_sums(self._sent_shape)

    def run_step(self) -> None:
        method, runner = self.method, self._runner
        self.step_count += 1
        if runner and runner.is_running:
            inbox = self.channel.exchange_iterates(np.zeros(self._sent_shape, self._sent_dtype))
            self._backlog += [inbox] * self.receives_while_busy
            return
        if lossy := self._network.lossy_round:
            method.set_paused_nodes(lossy.is_paused | lossy.is_busy)
        inbox = self.channel.exchange_iterates(self._collect_messages())
        if runner:
            self._last_beta = self._check_array(method.beta, self._shape, "Method.beta").copy()
            runner.start_step(lambda: method.receive(inbox))
        else:
            method.receive(inbox)

    def poll_step(self) -> bool:
        if self._runner:
            self._runner.wait_for_step()
            if self._runner.is_running:
                return True
            self.finish_step()
        return False

    def finish_step(self) -> None:
        if self._runner:
            self._runner.wait_for_step(None)
        while self._backlog:
            self.method.set_paused_nodes(np.ones(1, dtype=bool))
            self.method.receive(self._backlog.pop(0))

    def get_beta(self, nodes: slice = slice(None)) -> Floats:
        """Return a copy of the iterates, of shape (nodes, λ values, the problem's columns)."""
        beta = self._last_beta if self.poll_step() else self.method.beta
        if not (isinstance(beta, np.ndarray) and beta.shape == self._shape):
            self._check_array(beta, self._shape, "Method.beta")
        expanded = np.zeros((*beta[nodes].shape[:2], self.problem.width))
        expanded[..., self.columns] = beta[nodes]
        return expanded

    def get_finite_beta(self) -> Floats:
        self.finish_step()
        self._check_array(self.method.beta, self._shape, "Method.beta")
        return self.get_beta()

    def get_state(self) -> IterationState:
        self.finish_step()
        channel = self.channel
        return IterationState(
            self.step_count, self.method.get_state(), channel.sent_sum, channel.received_sum
        )

    def set_state(self, state: IterationState) -> None:
        self.step_count, method_state, self.channel.sent_sum, self.channel.received_sum = state
        self.method.set_state(method_state)

    def _collect_messages(self) -> Array:
        if self._sent_dtype is object:
            self._check_array(self.method.beta, self._shape, "Method.beta")
            return self.method.send()
        values = self._check_array(self.method.send(), self._sent_shape, "Method.send()")
        if (is_false := self._network.is_false) is not None:
            values, offsets = values.copy(), self._network.links.offsets
            for node in np.flatnonzero(is_false).tolist():
                rows = slice(*offsets[node : node + 2]) if self.method.sends_by_link else node
                values[rows] = self._falsify_values(node, values[rows])
        return values

    def _falsify_values(self, node: int, values: Any) -> Any:
        is_false, is_array = self._network.is_false, isinstance(values, np.ndarray)
        if is_false is None or not (is_false[node] and is_array and values.dtype.kind == "f"):
            return values
        key = [self.method.local.seed, self._network.links.nodes[node], self._network.round]
        return np.random.default_rng(key).normal(0, _FALSE_DEVIATION, values.shape)

    def _check_array(self, values: Any, shape: tuple[int, ...], name: str) -> Floats:
        values = check_shape(values, shape, name).astype(float, copy=False)
        flat = values.ravel()
        if not flat.dot(flat) < _MAX_SQUARED_NORM:
            row = int(np.nan_to_num(np.abs(values), nan=np.inf).max(axis=(1, 2)).argmax())
            links = self._network.links
            node = row if len(values) == len(links.nodes) else links.owner[row]
            raise DivergenceError(int(links.nodes[node]))
        return values


def open_channel(network: Network, problem: Problem, columns: Ints, method: Method) -> Channel:
    local = method.local
    if isinstance(method, PerNodeMessageMethod):
        return Channel(network, ArrayFormat(OpaqueEncoding(), is_by_link=True), np.ones(1))
    compression = _choose_compression(local, method)
    encoding = Encoding(_DTYPES[compression], method.sparse_messages or compression == "sparse")
    # One exponent serves a whole message, so all columns must be in comparable units.
    scales = np.ones(1) if problem.curvature is None else np.sqrt(problem.curvature[columns])
    array_format = ArrayFormat(encoding, method.sends_by_link)
    return Channel(network, array_format, np.where(scales > 0, scales, 1))


def _choose_compression(local: Local, method: Method) -> str:
    options: SolverOptions = local.options
    if options.compress != "auto":
        return options.compress
    return "int8" if method.is_self_tuning else "none"
