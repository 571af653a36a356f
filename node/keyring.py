"""Key files. Each party has a directory with its secret key and the public keys that it trusts."""

import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import zmq
from zmq.utils import z85

from sparsemesh.data.failures import translate_read_errors
from sparsemesh.errors import InputError
from sparsemesh.node.security import KeyPair

COORDINATOR, SECRET_KEY_FILE, TRUSTED_KEYS_FILE = "coordinator", "secret.key", "trusted.keys"
_NODE_PREFIX = "node-"


class Keyring(NamedTuple):
    key_pair: KeyPair
    trusted_keys: dict[str, str]  # public keys by party name
    directory: Path

    @classmethod
    def from_directory(cls, root: Path, party: str) -> "Keyring":
        directory = root / party
        return cls(
            _read_key_pair(directory / SECRET_KEY_FILE),
            _read_trusted_keys(directory / TRUSTED_KEYS_FILE),
            directory,
        )

    @property
    def node_ids(self) -> list[str]:
        return [
            unquote(name.removeprefix(_NODE_PREFIX))
            for name in self.trusted_keys
            if name != COORDINATOR
        ]

    def get_public_key(self, party: str) -> str:
        if party not in self.trusted_keys:
            raise InputError(f"{self.directory / TRUSTED_KEYS_FILE}: has no key for {party}")
        return self.trusted_keys[party]


def format_party_name(node_id: str) -> str:
    """Returns the node's name in key files, which is also a valid directory name."""
    return _NODE_PREFIX + quote(node_id, safe="")


def make_keys(root: Path, parties: Sequence[str]) -> dict[str, str]:
    """Creates missing keys, makes coordinator and nodes trust each other; returns public keys."""
    public_keys = {party: _ensure_key_pair(root / party).public for party in parties}
    for party in parties:
        path = root / party / TRUSTED_KEYS_FILE
        others = [COORDINATOR] if party != COORDINATOR else [p for p in public_keys if p != party]
        trusted = _read_trusted_keys(path) if path.exists() else {}
        trusted |= {other: public_keys[other] for other in others if other in public_keys}
        write_private_file(path, format_key_lines(trusted).encode())
    return public_keys


def format_key_lines(public_keys: dict[str, str]) -> str:
    return "".join(f"{party} {key}\n" for party, key in public_keys.items())


def write_private_file(path: Path, content: bytes) -> None:
    """The file has mode 0600 from its creation."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def _ensure_key_pair(directory: Path) -> KeyPair:
    if not os.path.lexists(directory / SECRET_KEY_FILE):
        write_private_file(
            directory / SECRET_KEY_FILE, f"{KeyPair.generate_random().secret}\n".encode()
        )
    return _read_key_pair(directory / SECRET_KEY_FILE)


def _read_key_pair(path: Path) -> KeyPair:
    with translate_read_errors(path, "a secret key"):
        secret, mode = path.read_text(encoding="ascii").strip(), path.stat().st_mode
    # The group may read it, because that is how Kubernetes mounts a secret for a non-root user.
    if os.name == "posix" and mode & 0o007:
        raise InputError(f"{path}: other users can use this secret key; chmod 600 it")
    if not _is_key(secret):
        raise InputError(f"{path}: is not a key from `sparsemesh keys`")
    return KeyPair(zmq.curve_public(secret.encode()).decode(), secret)


def _read_trusted_keys(path: Path) -> dict[str, str]:
    with translate_read_errors(path, "a list of keys"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    trusted: dict[str, str] = {}
    for line_number, line in enumerate(lines, start=1):
        match line.split():
            case []:
                continue
            case [party, key] if (
                party == COORDINATOR or party.startswith(_NODE_PREFIX)
            ) and _is_key(key):
                trusted[party] = key
            case _:
                raise InputError(
                    f"{path}, line {line_number}: is not a line from `sparsemesh keys`"
                )
    if len(set(trusted.values())) < len(trusted):
        raise InputError(f"{path}: has the same key for two nodes; keys must be unique")
    return trusted


def _is_key(text: str) -> bool:
    try:
        return len(z85.decode(text)) == 32
    except (KeyError, ValueError, struct.error):
        return False
