"""A coordinator and nodes on loopback, each started by its own command."""

import csv

import numpy as np
from cluster_support import SPARSEMESH, find_free_port

import sparsemesh
from sparsemesh.node.keyring import COORDINATOR, format_party_name, make_keys


class ManualCluster:
    """The coordinator's --out is `result`, unless its options name another."""

    def __init__(self, commands, node_ids, uses_keys=True):
        self.commands, self.node_ids = commands, list(node_ids)
        self.port = find_free_port()
        self._security = "--keys=keys" if uses_keys else "--insecure"
        make_keys(commands.directory / "keys", [COORDINATOR, *map(format_party_name, node_ids)])

    def start_coordinator(self, *options):
        arguments = "coordinator", f"--bind=127.0.0.1:{self.port}", "--out=result", self._security
        self.commands.start_process(COORDINATOR, *SPARSEMESH, *arguments, *options)

    def start_node(self, node_id, *options):
        arguments = "node", f"--id={node_id}", f"--coordinator=127.0.0.1:{self.port}"
        self.commands.start_process(node_id, *SPARSEMESH, *arguments, self._security, *options)

    def kill_parties(self, *names):
        for name in names:
            self.commands.processes[name].kill()
        for name in names:
            self.commands.wait_for_exit(name)

    def restart_parties(self, *names):
        for name in names:
            self.commands.start_process(name, *self.commands.processes[name].args)

    def wait_for_result(self):
        for name in (COORDINATOR, *self.node_ids):
            assert self.commands.wait_for_exit(name) == 0, name
        return sparsemesh.load(self.commands.directory / "result")


def write_site_files(directory, node_ids, features=("a", "b", "c"), extra_columns=None):
    """Writes 60 rows for each node. `extra_columns` maps an id to columns by name."""
    directory.mkdir()
    rng = np.random.default_rng(0)
    for node_id in node_ids:
        X = rng.normal(size=(60, len(features))).round(4)
        outcome = np.where(X[:, 0] - X[:, 1] + rng.normal(size=60) > 0, "up", "down")
        columns = dict(zip(features, X.T, strict=True)) | {"outcome": outcome}
        columns |= (extra_columns or {}).get(node_id, {})
        with (directory / f"{node_id}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
