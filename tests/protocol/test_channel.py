"""Quantized changes with error feedback, and the isolation of arrays between inline nodes."""

import networkx as nx
import numpy as np
import pytest
from inline_networks import create_network

from sparsemesh.protocol.channel import Channel
from sparsemesh.protocol.encoding import Encoding
from sparsemesh.protocol.traffic import count_bytes
from sparsemesh.protocol.transport import ArrayFormat

SCALES = np.geomspace(1e-6, 1e6, 40)
for_each_layout = pytest.mark.parametrize("is_by_link", [False, True])


def create_channel(dtype, is_by_link):
    """Return the network of two nodes, its channel, and a row of values for each sender."""
    network = create_network(nx.path_graph(2))
    channel = Channel(network, ArrayFormat(Encoding(dtype), is_by_link), SCALES)
    return network, channel, np.random.default_rng(0).standard_normal((2, 1, 40)) / SCALES


@for_each_layout
@pytest.mark.parametrize(("dtype", "bit_count"), [("i1", 6), ("<f4", 23)])
def test_the_quantization_error_shrinks_in_every_round(dtype, bit_count, is_by_link):
    _, channel, values = create_channel(dtype, is_by_link)
    bound, errors = np.abs(values * SCALES).max(), []
    for _ in range(10):
        inbox, bound = channel.exchange_iterates(values), bound / 2**bit_count
        errors.append(np.abs((inbox.own - values) * SCALES).max())
        assert np.array_equal(inbox.theirs, inbox.own[::-1])
        assert errors[-1] <= bound + 1e-15
    assert errors[0] > 1e-9


@for_each_layout
@pytest.mark.parametrize("dtype", ["i1", "<f4"])
def test_an_entry_that_becomes_zero_is_exact_and_then_free(dtype, is_by_link):
    network, channel, values = create_channel(dtype, is_by_link)
    channel.exchange_iterates(values)
    values[..., ::2] = 0
    assert np.array_equal(channel.exchange_iterates(values).theirs == 0, values == 0)
    assert not channel.exchange_iterates(0 * values).theirs.any()
    fresh_network, fresh_channel, _ = create_channel(dtype, is_by_link)
    increments = []
    for each_network, each_channel in (network, channel), (fresh_network, fresh_channel):
        byte_count = count_bytes(each_network.traffic)
        each_channel.exchange_iterates(0 * values)
        increments.append(count_bytes(each_network.traffic) - byte_count)
    assert increments[0] == increments[1] < values.size


@for_each_layout
@pytest.mark.parametrize("dtype", ["<f8", "i1"])
def test_writing_to_an_inbox_changes_nothing_that_was_sent(dtype, is_by_link):
    (_, channel, values), (_, untouched, original) = (
        create_channel(dtype, is_by_link) for _ in range(2)
    )
    inbox = channel.exchange_iterates(values)
    inbox.theirs[:], inbox.own[:] = 7, 8
    assert np.array_equal(values, original)
    untouched.exchange_iterates(original)
    inbox, expected = channel.exchange_iterates(values), untouched.exchange_iterates(original)
    assert np.array_equal(inbox.theirs, expected.theirs)


@for_each_layout
def test_a_sender_cannot_change_what_was_received(is_by_link):
    _, channel, values = create_channel("<f8", is_by_link)
    inbox, expected = channel.exchange_iterates(values), values[::-1].copy()
    values[:] = 0
    assert np.array_equal(inbox.theirs, expected)
