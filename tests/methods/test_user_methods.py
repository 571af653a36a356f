"""A user's method has one instance for each node, so both runtimes give the same result."""

from pathlib import Path

import numpy as np
import pytest

import sparsemesh
from sparsemesh.methods import Inbox
from sparsemesh.protocol.neighborhood import LinkTable, Neighborhood

OPTIONS = {"nodes": 4, "rows": 30, "features": 8, "sparsity": 3, "topology": "line", "lam": 0.05}
BUDGET = {"tol": 0, "max_rounds": 25}
SOURCE = """
import numpy as np
from sparsemesh import Method
from sparsemesh.methods.admm import Admm
from sparsemesh.methods.nids import Nids

class MaxLipschitz(Method):
    survives_loss = True
    def receive(self, inbox):
        step = 0.5 / self.local.loss.lipschitz.max()
        point = self.beta - inbox.disagreement(inbox.links.metropolis)
        self.beta = self.local.prox(point - step * self.local.loss.gradient(self.beta), step)

class Noisy(Method):
    def receive(self, inbox):
        self.beta = self.beta + np.random.normal(size=self.beta.shape)

class VectorizedNoisy(Noisy):
    vectorized = True

class ByLink(Method):
    sends_by_link = True
    def send(self):
        return self.local.links.spread(self.beta + 1)
    def receive(self, inbox):
        self.beta = inbox.links.total(inbox.links.spread(np.ones_like(self.beta)))

class BlockSize(Nids):
    def receive(self, inbox):
        self.beta = np.full_like(self.beta, len(self.beta))

class VectorizedBlockSize(BlockSize):
    vectorized = True

class MixedFormats(Noisy):
    def __init__(self, local, beta):
        super().__init__(local, beta)
        self.sends_by_link = len(local.links) > 1

class AdmmSubclass(Admm):
    pass
"""


def run_method(name, runtime="inline", **options):
    if not Path("my.py").exists():
        Path("my.py").write_text(SOURCE)
    return sparsemesh.run(**OPTIONS | options, method=f"my.py:{name}", runtime=runtime)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MaxLipschitz", {}),
        ("MaxLipschitz", {"loss": 0.3, "on_loss": "skip"}),
        ("MaxLipschitz", {"compress": "int8", "graph_knowledge": "neighbors"}),
        ("Noisy", {}),
    ],
    ids=str,
)
def test_both_runtimes_give_the_same_result(name, options):
    inline, processes = (
        run_method(name, runtime, **BUDGET | options) for runtime in ("inline", "processes")
    )
    assert inline.coef.any()
    assert np.array_equal(inline.coef, processes.coef)
    assert inline.phases == processes.phases


@pytest.mark.parametrize(
    "options",
    [{}, {"lam": "bic"}, {"tau": "bic"}, {"tau": "cv"}, {"loss": 0.2, "on_loss": "skip"}],
    ids=str,
)
def test_per_node_admm_equals_vectorized_admm(options):
    expected = sparsemesh.run(**OPTIONS | options, runtime="inline")
    actual = run_method("AdmmSubclass", **options)
    assert np.array_equal(actual.coef, expected.coef)
    assert actual.phases == expected.phases


@pytest.mark.parametrize(("name", "block_size"), [("BlockSize", 1), ("VectorizedBlockSize", 4)])
def test_vectorized_is_not_inherited(name, block_size):
    assert (run_method(name, **BUDGET).coef == block_size).all()


@pytest.mark.parametrize("runtime", ["inline", "processes"])
def test_spread_returns_a_row_for_each_link(runtime):
    assert run_method("ByLink", runtime, **BUDGET).coef[:, 0].tolist() == [1, 2, 2, 1]


def test_nodes_must_agree_on_the_message_format():
    with pytest.raises(sparsemesh.RunError, match="sends_by_link differs between nodes"):
        run_method("MixedFormats")


@pytest.mark.parametrize("name", ["Noisy", "VectorizedNoisy"])
def test_nodes_draw_different_random_numbers(name):
    assert len(set(run_method(name, "processes", **BUDGET).coef[:, 0])) == 4


def test_np_random_follows_the_seed_and_keeps_the_callers_state():
    bit_generator = np.random.get_bit_generator()
    first, repeated, other = (run_method("Noisy", **BUDGET, seed=seed).coef for seed in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)
    assert np.random.get_bit_generator() is bit_generator


@pytest.mark.parametrize(("weights", "expected"), [(None, 3), (np.full((2, 1, 1), 0.25), 0.75)])
def test_disagreement_omits_lost_messages(weights, expected):
    links = Neighborhood(LinkTable(*map(np.array, ([0], [0, 0], [1, 2], [0, 1]))))
    own, received = np.full((1, 1, 1), 5.0), np.array([2.0, 0.0]).reshape(2, 1, 1)
    inbox = Inbox(links, own, received, arrived=np.array([True, False]))
    assert inbox.disagreement(weights).item() == expected


PARAMETRIZED_METHOD = """
from sparsemesh import Method

class Constant(Method):
    def receive(self, inbox):
        parameters = self.local.options.parameters
        self.beta = 0 * self.beta + parameters["value"] * len(parameters["name"])
"""


@pytest.mark.parametrize("runtime", ["inline", "processes"])
def test_method_options_reach_the_method(runtime):
    Path("constant.py").write_text(PARAMETRIZED_METHOD)
    options = {"nodes": 3, "lam": 0.1, "tol": 0, "max_rounds": 9, "runtime": runtime}
    parameters = ["value=0.5", "name=a=b"]
    result = sparsemesh.run(method="constant.py:Constant", method_option=parameters, **options)
    assert (result.coef == 1.5).all()
    with pytest.raises(sparsemesh.InputError, match="name: admm takes none"):
        sparsemesh.run(method_option=parameters, **options)
    with pytest.raises(sparsemesh.InputError, match="write KEY=VALUE"):
        sparsemesh.run(method="constant.py:Constant", method_option="value", **options)
