from pathlib import Path

import numpy as np
import pytest
from support import TOL, compute_pooled_distance

import sparsemesh

PROBLEM = {"nodes": 6, "features": 20, "lam": 0.05, "seed": 3, "edge_prob": 0.5}
USER_METHODS = """
import numpy as np
from sparsemesh import MessageMethod

class Tracking(MessageMethod):
    def __init__(self, local, beta):
        super().__init__(local, beta)
        self.tracker = self.gradient = local.loss.gradient(beta)

    def send(self):
        self.beta = self.local.prox(self.beta - 0.1 * self.tracker, 0.1)
        return {"beta": self.beta, "tracker": self.tracker.ravel()}

    def receive(self, inbox):
        self.beta, previous = inbox.mix("beta", self.beta), self.gradient
        self.gradient = self.local.loss.gradient(self.beta)
        mixed = inbox.mix("tracker", self.tracker.ravel()).reshape(self.beta.shape)
        self.tracker = mixed + self.gradient - previous

class Signs(MessageMethod):
    def send(self):
        return {"signs": self.beta + self.local.rng.normal(size=self.beta.shape)}

    def encode(self, message):
        return np.packbits(message["signs"] > 0).tobytes()

    def decode(self, data):
        bits = np.unpackbits(np.frombuffer(data, np.uint8), count=self.beta.size)
        return {"signs": 2.0 * bits.reshape(self.beta.shape) - 1}

    def receive(self, inbox):
        gradient = self.local.loss.sample_gradient(self.beta, 10, self.local.rng)
        self.beta = self.beta + 0.01 * (inbox.sum("signs") - gradient)

class Push(MessageMethod):
    supports_directed = True

    def __init__(self, local, beta):
        super().__init__(local, beta)
        self.mass, self.weight = beta + local.node, 1.0

    def send(self):
        share = 1 / (1 + len(self.local.links.out_neighbors))
        self.mass, self.weight = share * self.mass, share * self.weight
        return {"mass": self.mass, "weight": self.weight}

    def receive(self, inbox):
        self.mass, self.weight = self.mass + inbox.sum("mass"), self.weight + inbox.sum("weight")
        self.beta = self.mass / self.weight

class Selective(MessageMethod):
    def send(self):
        return {1: {"value": np.ones(3)}} if self.local.node == 0 else None

    def receive(self, inbox):
        self.beta = self.beta + len(inbox)

class Stranger(Selective):
    def send(self):
        return {99: {"value": 1}}
"""


def run_user_method(name, **options):
    Path("my.py").write_text(USER_METHODS)
    defaults = {"method": f"my.py:{name}", "tol": 0, "max_rounds": 150, "runtime": "inline"}
    return sparsemesh.run(**PROBLEM | defaults | options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Tracking", {"loss": 0.1}),
        ("Signs", {}),
        ("Push", {"directed": True}),
        ("Selective", {"topology": "ring"}),
    ],
)
def test_both_runtimes_give_the_same_estimates_and_counts(name, options):
    inline = run_user_method(name, max_rounds=30, **options)
    processes = run_user_method(name, max_rounds=30, runtime="processes", **options)
    assert np.array_equal(inline.coef, processes.coef)
    assert (inline.links, inline.phases) == (processes.links, processes.phases)


def test_gradient_tracking_passes_the_stopping_check():
    result = run_user_method("Tracking", tol=TOL, max_rounds=2000)
    assert (result.status, result.solved_by) == ("converged", "iterates")
    assert compute_pooled_distance(result) < 10 * TOL


def test_a_codec_is_billed_at_its_encoded_size():
    solve = run_user_method("Signs", features=4000, rows=20, max_rounds=20).phases["solve"]
    assert 1 < 8 * solve["bytes"] / solve["messages"] / 4000 < 1.05


def test_push_sum_averages_over_one_way_links():
    assert run_user_method("Push", directed=True).coef == pytest.approx(np.full((6, 20), 2.5))


def test_only_the_chosen_neighbor_gets_a_message():
    result = run_user_method("Selective", topology="ring")
    step_count = result.phases["solve"]["rounds"]
    assert result.phases["solve"]["messages"] == step_count
    assert result.coef[:, 0].tolist() == [0, step_count, 0, 0, 0, 0]


def test_a_message_to_a_non_neighbor_is_an_error():
    with pytest.raises(sparsemesh.RunError, match="names 99, to which it has no link"):
        run_user_method("Stranger")


@pytest.mark.parametrize("method", ["exact-diffusion", "gradient-tracking", "push-sum"])
@pytest.mark.parametrize("topology", ["ring", "star"])
def test_exact_rivals_reach_the_pooled_solution(method, topology):
    result = sparsemesh.run(**PROBLEM, method=method, topology=topology, runtime="inline")
    assert result.status == "converged"
    assert compute_pooled_distance(result) < 10 * TOL


@pytest.mark.parametrize("method", ["choco", "dsgd", "gossip", "trimmed-mean"])
def test_diminishing_rivals_approach_the_pooled_solution(method):
    options = PROBLEM | {"method": method, "topology": "complete", "tol": 0, "runtime": "inline"}
    early, late = (sparsemesh.run(**options, max_rounds=count) for count in (15, 1000))
    assert compute_pooled_distance(late) < min(compute_pooled_distance(early) / 1.5, 0.15)


def test_a_trimmed_mean_withstands_false_iterates():
    options = PROBLEM | {"topology": "complete", "false_nodes": "2", "runtime": "inline", "tol": 0}
    result = sparsemesh.run(**options, method="trimmed-mean", max_rounds=500)
    assert compute_pooled_distance(result) < 0.2
    with pytest.raises(sparsemesh.InputError, match="misled by --false-nodes"):
        sparsemesh.run(**options)


def test_an_unknown_parameter_is_refused():
    with pytest.raises(sparsemesh.InputError, match="choco takes decay, k, gamma"):
        sparsemesh.run(method="choco", method_option="top=3")
