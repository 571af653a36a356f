"""Ordering, retransmission and failure detection, with no socket and a simulated clock."""

import random
from collections import deque

import pytest

from sparsemesh.protocol.frames import HEARTBEAT_ROUND, pack_frame
from sparsemesh.protocol.mesh import MeshProtocol, Reconnect, Regroup, RejectFrame, SendFrame
from sparsemesh.protocol.messages import encode
from sparsemesh.protocol.outages import LinkOutage, OutageLog, merge_outages

RUN_ID, TIMEOUT = 12345, 1.0


def create_nodes(*neighbor_lists):
    return [
        MeshProtocol(node, neighbors, RUN_ID, TIMEOUT, now=0.0)
        for node, neighbors in enumerate(neighbor_lists)
    ]


def deliver_frames(nodes, instructions):
    """Delivers the frames, and the replies to them, until there are none."""
    pending = deque(instructions)
    while pending:
        if isinstance(instruction := pending.popleft(), SendFrame):
            pending += nodes[instruction.neighbor].handle_frame(instruction.frame)


def run_ticks(node, start, end):
    """Ticks every 0.1 s, from `start` to `end` tenths of a second."""
    return [each for tick in range(start, end + 1) for each in node.handle_timer(tick / 10)]


def test_invalid_and_duplicate_frames_are_dropped_and_counted():
    receiver, sender = create_nodes([1], [0])
    bodies = receiver.received.open_round(0, [1])
    invalid_frames = [
        b"",
        b"\xc1 not msgpack",
        pack_frame(sender.view_id + 1, 1, 0, b"from another view"),
        pack_frame(sender.view_id, 7, 0, b"from a non-neighbor"),
        pack_frame(sender.view_id, 1, 0, b"corrupted")[:-1] + b"?",
        pack_frame(RUN_ID, 1, HEARTBEAT_ROUND, b"\x93not a heartbeat"),
        pack_frame(RUN_ID, 1, HEARTBEAT_ROUND, encode([[[["a", 0], 1]], 0, None, None])),
        pack_frame(RUN_ID + 1, 1, HEARTBEAT_ROUND, b"from another run"),
    ]
    for frame in invalid_frames:
        assert receiver.handle_frame(frame) == []
    for round, body in [(1, b"second"), (1, b"duplicate"), (0, b"first"), (0, b"duplicate")]:
        receiver.handle_frame(sender.create_frame(round, [0], body))
    assert bodies == {1: b"first"}
    assert receiver.received.open_round(1, [1]) == {1: b"second"}
    assert receiver.counts["dropped"] == len(invalid_frames) + 2


def test_frames_for_distant_rounds_take_bounded_memory():
    receiver, sender = create_nodes([1], [0])
    bodies = receiver.received.open_round(0, [1])
    for round in [*range(100, 140), 0]:
        receiver.handle_frame(sender.create_frame(round, [0], b"body"))
    assert bodies == {1: b"body"}
    assert receiver.counts["dropped"] > 30


def test_a_frame_is_rejected_if_its_sender_does_not_own_the_key():
    receiver, sender, _ = create_nodes([1, 2], [0], [0])
    frame = sender.create_frame(0, [0], b"body")
    assert receiver.handle_frame(frame, authenticated_sender=2) == [RejectFrame(2)]
    assert receiver.received.open_round(0, [1]) == {}
    assert receiver.handle_frame(frame, authenticated_sender=1) == []
    assert receiver.received.bodies == {1: b"body"}


def test_a_heartbeat_triggers_one_retransmission_of_a_lost_frame():
    receiver, sender = nodes = create_nodes([1], [0])
    lost_frame = sender.create_frame(0, [0], b"lost")
    bodies = receiver.received.open_round(0, [1])
    assert sender.create_heartbeats() == []  # the link was not idle
    deliver_frames(nodes, sender.create_heartbeats())
    assert bodies == {1: b"lost"}
    assert (sender.repair_messages, sender.repair_bytes) == ({0: 1}, {0: len(lost_frame)})
    assert receiver.repair_messages == {1: 1}


@pytest.mark.parametrize("seed", range(5))
def test_every_round_is_delivered_when_half_of_all_frames_are_lost(seed):
    rng, nodes = random.Random(seed), create_nodes([1, 2], [0, 2], [0, 1])

    def deliver_with_loss(instructions):
        for neighbor, frame in instructions:
            if rng.random() < 0.5:
                deliver_with_loss(nodes[neighbor].handle_frame(frame))

    for round in range(30):
        for node in nodes:
            node.received.open_round(round, node.neighbors)
            frame = node.create_frame(round, node.neighbors, bytes([round, node.node]))
            deliver_with_loss([(neighbor, frame) for neighbor in node.neighbors])
        for node in nodes * 200:
            if any(each.received.list_missing_senders() for each in nodes):
                deliver_with_loss(node.create_heartbeats())
        for node in nodes:
            assert node.received.bodies == {each: bytes([round, each]) for each in node.neighbors}


def test_a_timeout_and_a_recovery_reach_nodes_that_are_not_adjacent():
    nodes = create_nodes([1], [0, 2], [1])
    assert run_ticks(nodes[0], 1, 9) == []
    assert run_ticks(nodes[0], 10, 11) == [Reconnect(1)]
    *heartbeats, regroup = nodes[0].apply_view()
    assert regroup == Regroup(nodes[0].view.id)
    *forwarded, _ = nodes[1].handle_frame(heartbeats[0].frame)
    nodes[2].handle_frame(forwarded[1].frame)
    assert [node.view.list_down_links() for node in nodes] == [[(0, 1)]] * 3
    assert nodes[0].timed_out_neighbors == {1}

    deliver_frames(nodes, forwarded[:1])
    assert [node.view.list_down_links() for node in nodes] == [[]] * 3
    assert nodes[0].timed_out_neighbors == set()
    assert len({node.view_id for node in nodes} - {regroup.view_id}) == 1


def test_a_long_pause_of_the_node_itself_is_not_a_timeout():
    node, _ = create_nodes([1], [0])
    assert node.handle_timer(100 * TIMEOUT) == []
    assert node.apply_view() == []


def test_any_valid_frame_resets_the_timer():
    receiver, sender = create_nodes([1], [0])
    run_ticks(receiver, 1, 8)
    receiver.handle_frame(sender.create_frame(0, [0], b"body"))
    assert run_ticks(receiver, 9, 17) == []


def test_a_heartbeat_from_an_exited_neighbor_does_not_restore_its_link():
    local, exited = nodes = create_nodes([1], [0])
    local.handle_neighbor_change(1, is_running=False)
    deliver_frames(nodes, exited.create_heartbeats())
    assert local.view.list_down_links() == [(0, 1)]


def test_a_restarted_neighbor_causes_a_regroup_that_discards_the_open_round():
    local, neighbor = create_nodes([1], [0])
    local.create_frame(0, [1], b"abandoned")
    local.received.open_round(0, [1])
    local.handle_neighbor_change(1, is_running=True)
    assert isinstance(local.apply_view()[-1], Regroup)
    assert local.repair_messages == {1: 2}  # the abandoned frame and a heartbeat
    assert not local.store_round_frame(neighbor.create_frame(0, [0], b"previous view"))


def test_both_endpoints_records_of_an_outage_merge():
    first, second = OutageLog(0), OutageLog(1)
    first.record_failures({1}, 10)
    second.record_failures({0, 2}, 11)
    first.record_recoveries(set(), 15)
    second.record_recoveries({2}, 15)
    first.record_failures({1}, 40)
    assert merge_outages(first.outages + second.outages) == [
        LinkOutage((0, 1), 10, 15),
        LinkOutage((0, 1), 40, None),
        LinkOutage((1, 2), 11, None),
    ]
