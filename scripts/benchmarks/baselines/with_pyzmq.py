"""A lower bound: forked processes and bare pyzmq, with no checks, counters or timeouts."""

import gc
import os
import tempfile
from collections import defaultdict

import msgpack
import numpy as np
import zmq
from admm_node import AdmmNode, read_config


def run_node(config: dict, node: int, addresses: list[str], keys: list | None) -> None:
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    context, admm_node = zmq.Context(), AdmmNode(config, node)
    # A long reconnect interval slows a small cluster, and a short one slows a large cluster.
    context.reconnect_ivl = len(addresses) // 2
    inbound = context.socket(zmq.PULL)
    if keys:
        inbound.curve_secretkey, inbound.curve_server = keys[node][1], True
    inbound.bind(addresses[node])
    outbound = [context.socket(zmq.PUSH) for _ in admm_node.neighbors]
    for socket, neighbor in zip(outbound, admm_node.neighbors, strict=True):
        if keys:
            socket.curve_publickey, socket.curve_secretkey = keys[node]
            socket.curve_serverkey = keys[neighbor][0]
        socket.connect(addresses[neighbor])
    iterates_by_round = defaultdict(list)
    for round_number in range(config["rounds"]):
        frame = msgpack.packb((node, round_number, admm_node.beta.tobytes()))
        for socket in outbound:
            socket.send(frame)
        while len(iterates_by_round[round_number]) < len(outbound):
            _, frame_round, body = msgpack.unpackb(inbound.recv())
            iterates_by_round[frame_round].append(np.frombuffer(body))
        admm_node.update_iterate(sum(iterates_by_round.pop(round_number)))
    admm_node.save_estimate()
    context.destroy(linger=60_000)


config = read_config()
with tempfile.TemporaryDirectory() as directory:
    addresses = [f"ipc://{directory}/{node}" for node in range(len(config["neighbors"]))]
    keys = None
    if config["ports"]:
        addresses = [f"tcp://127.0.0.1:{port}" for port in config["ports"]]
        keys = [zmq.curve_keypair() for _ in addresses]
    gc.freeze()
    for node in range(len(config["neighbors"])):
        if os.fork() == 0:
            run_node(config, node, addresses, keys)
            os._exit(0)
    for _ in config["neighbors"]:
        os.wait()
