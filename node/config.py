"""The configuration that a node's process starts with."""

from collections.abc import Sequence
from dataclasses import dataclass

from sparsemesh.config.policy import expand_allowances
from sparsemesh.data.sources import Source
from sparsemesh.node.security import KeyPair
from sparsemesh.protocol.messages import decode, encode
from sparsemesh.protocol.records import decode_record, encode_record
from sparsemesh.runtime.block_plan import BlockPlan


@dataclass
class NodeConfig:
    id: str
    coordinator_address: str
    bind_address: str
    source: Source = None
    advertise: str | None = None  # HOST or HOST:PORT
    key_pair: KeyPair | None = None
    coordinator_key: str | None = None
    join_timeout: float = 120.0  # seconds
    # Set by a local launcher. Otherwise the plan comes over the network, and `user_code`
    # replaces the file that it names, so that no remote party chooses the code that a node loads.
    plan: BlockPlan | None = None
    user_code: dict[str, str] | None = None
    state_directory: str | None = None  # where a remote node keeps its checkpoints
    allow: Sequence[str] = ("rows",)  # see `ALLOWANCES`; by default there is no policy

    @property
    def redacts_text(self) -> bool:
        """Whether errors, the file's path and rare cell values stay at the site."""
        return "text" not in expand_allowances(self.allow)

    def to_bytes(self) -> bytes:
        return encode(vars(self) | {"plan": self.plan and encode_record(self.plan)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "NodeConfig":
        fields = decode(data)
        fields["plan"] = fields["plan"] and decode_record(BlockPlan, fields["plan"])
        fields["key_pair"] = fields["key_pair"] and KeyPair(*fields["key_pair"])
        return cls(**fields)
