"""CURVE encryption, with each public key bound to one node."""

from typing import NamedTuple

import zmq
from zmq.utils import z85

from sparsemesh.node.rate_limited_log import RateLimitedLog


class KeyPair(NamedTuple):
    """Both keys are Z85 text."""

    public: str
    secret: str

    @classmethod
    def generate_random(cls) -> "KeyPair":
        public, secret = zmq.curve_keypair()
        return cls(public.decode(), secret.decode())

    def configure_server(self, socket: zmq.Socket) -> None:
        socket.curve_secretkey, socket.curve_server = self.secret.encode(), True

    def configure_client(self, socket: zmq.Socket, server_key: str) -> None:
        socket.curve_publickey, socket.curve_secretkey = self.public.encode(), self.secret.encode()
        socket.curve_serverkey = server_key.encode()


class ZapAuthenticator:
    """Accepts only `authorized_keys`, and sets each frame's User-Id to the key's node index.

    Without a ZAP handler CURVE accepts any key, so create this before `context` binds a socket.
    """

    def __init__(self, context: zmq.Context, owner_name: str) -> None:
        self.socket = context.socket(zmq.REP)
        self.socket.bind("inproc://zeromq.zap.01")
        self.authorized_keys: dict[str, int] = {}
        self.refusals = RateLimitedLog(f"{owner_name} refused")

    def handle_request(self) -> None:
        version, request_id, _, address, _, mechanism, *credentials = self.socket.recv_multipart()
        key = z85.encode(credentials[0]).decode() if mechanism == b"CURVE" else ""
        if key in self.authorized_keys:
            reply = [b"200", b"", str(self.authorized_keys[key]).encode()]
        else:
            self.refusals.record_event(f"an unknown key from {address.decode()}")
            reply = [b"400", b"unknown key", b""]
        self.socket.send_multipart([version, request_id, *reply, b""])


def get_authenticated_sender(frame: zmq.Frame) -> int:
    return int(frame.get("User-Id"))
