"""A cluster whose nodes are started externally, by a scheduler or at separate sites."""

from collections.abc import Sequence

from sparsemesh.coordinator.control_server import ControlServer
from sparsemesh.coordinator.local import raise_file_limit
from sparsemesh.coordinator.session import Session
from sparsemesh.data.sources import Source
from sparsemesh.node.keyring import Keyring, format_party_name
from sparsemesh.runtime.interface import RunCallbacks, RuntimeResult
from sparsemesh.runtime.plan import Plan


class RemoteCluster:
    """A runtime. Nodes run until the `with` block ends, so the result is stored first."""

    def __init__(self, plan: Plan, bind_address: str, keyring: Keyring | None) -> None:
        public_keys = [keyring.get_public_key(format_party_name(i)) for i in plan.ids if keyring]
        raise_file_limit()
        key_pair = keyring.key_pair if keyring else None
        self._server = ControlServer(plan.ids, bind_address, key_pair, public_keys)
        self._has_succeeded = False

    def __enter__(self) -> "RemoteCluster":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # The cause is not sent to the nodes, because it may quote one node's data.
        failure = "the run failed; the coordinator's log has the cause"
        self._server.shut_down_nodes(None if self._has_succeeded and not error_type else failure)

    def run(
        self, plan: Plan, sources: Sequence[Source], callbacks: RunCallbacks, start_round: int
    ) -> RuntimeResult:
        address = self._server.address.removeprefix("tcp://")
        callbacks.on_notice(f"waiting at {address} for {len(plan.ids):,} nodes")
        result = Session(plan, self._server, callbacks).run(start_round)
        self._has_succeeded = result.failure is None
        return result
