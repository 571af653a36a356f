import os
import signal
from pathlib import Path

import numpy as np
import pytest
from support import filter_running_pids, read_pids, start_cli, wait_until
from user_methods import FAULTY_METHOD_TEMPLATE

import sparsemesh

PROBLEM = {"nodes": 10, "features": 20}
ENDLESS_FLAGS = "run --nodes 6 --workers 2 --lam 0.05 --tol 0 --max-rounds 100000000 --out out"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "tree", "directed": True},
        {"method": "gossip", "lam": 0.05, "tol": 0, "max_rounds": 30, "trace": True},
        {"loss": 0.1, "latency": 3, "mtu": 100},
        {"graph_knowledge": "neighbors", "holdout": 0.2},
        {"schedule": "asynchronous", "stragglers": "0.1:5", "lam": 0.05},
    ],
)
def test_workers_give_the_estimates_and_counts_of_an_inline_run(options):
    inline = sparsemesh.run(**PROBLEM | options, runtime="inline")
    workers = sparsemesh.run(**PROBLEM | options, workers=3)
    assert np.array_equal(workers.coef, inline.coef)
    assert (workers.links, workers.network_seconds) == (inline.links, inline.network_seconds)
    assert len({node["pid"] for node in workers.nodes} - {os.getpid()}) == 3


def test_one_workers_divergence_ends_the_run():
    statement = "self.beta = self.beta + 1e300 * (self.local.node == 9)"
    Path("bad.py").write_text(FAULTY_METHOD_TEMPLATE.format(statement))
    result = sparsemesh.run(**PROBLEM, method="bad.py:Faulty", lam=0.05, workers=2)
    assert (result.status, result.failure[:6]) == ("diverged", "node 9")


@pytest.mark.parametrize(("target", "exit_code"), [("launcher", 130), ("worker", 1)])
def test_a_signal_ends_every_worker(target, exit_code):
    with start_cli(*ENDLESS_FLAGS.split(), "--checkpoint-every", 5) as process:
        pids = set(read_pids("out").values())
        wait_until(lambda: any(Path("out").glob("checkpoints/*")))
        os.kill(*((process.pid, signal.SIGINT) if target == "launcher" else (min(pids), 9)))
        assert process.wait(30) == exit_code
    assert not filter_running_pids(pids)
    assert Path("out/result.json").exists() == (target == "launcher")


def test_emulated_crashes_are_refused():
    with pytest.raises(sparsemesh.InputError, match="--workers cannot emulate crashes"):
        sparsemesh.run(workers=2, crash="3@5")
