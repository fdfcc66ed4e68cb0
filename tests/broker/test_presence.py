"""The rules of presence on a broker, with packets passed by hand and ticks for time."""

import random
from collections import Counter, deque

import pytest

from relayd_auth.keys import SigningKey
from relayd_sync.broker import fragments, packets
from relayd_sync.broker.presence import TICK_S, BrokerPresence
from relayd_sync.replication.core import NextHop
from relayd_sync.replication.frames import SignalFrame

pytestmark = pytest.mark.quick

TEAM = bytes(32)
FRAME = SignalFrame(b"signal", 0)


class Medium:
    def __init__(self, size):
        self.keys = [bytes([number]) * 32 for number in range(size)]
        self.nodes, self.log, self.queue = {}, [], deque()
        self.traffic, self.signals = Counter(), []
        self.loses = lambda packet, hearer: False
        for key in self.keys:
            self.connect(key)
        self.deliver()

    def connect(self, key):
        self.nodes[key] = BrokerPresence(key, TEAM, self.queue.append)
        self.nodes[key].greet(frozenset(self.keys))

    def deliver(self):
        while self.queue:
            packet = self.queue.popleft()
            self.log.append(packet)
            self.traffic[packet.sender] += 1
            for key in [packet.target] if packet.target else self.keys:
                if key in self.nodes and not self.loses(packet, key):
                    self.traffic[key] += 1
                    if self.nodes[key].on_packet(packet) and packet.signal:
                        self.signals.append(key)

    def wait(self, seconds):
        for _ in range(int(seconds / TICK_S)):
            for node in self.nodes.values():
                node.tick()
            self.deliver()

    def agrees(self):
        return all(
            node.take_routes().keys() == self.nodes.keys() - {key}
            for key, node in self.nodes.items()
        )


@pytest.mark.parametrize("size", [2, 10, 100])
def test_idle_traffic_is_flat_and_a_killed_node_is_missed_in_half_a_minute(size):
    medium = Medium(size)
    assert medium.agrees()
    medium.traffic.clear()
    medium.wait(60)
    assert medium.agrees() and max(medium.traffic.values()) <= 8 * 60 / TICK_S
    del medium.nodes[medium.keys[1]]
    medium.wait(30)
    assert medium.agrees()


def test_most_of_a_team_can_go_at_once():
    medium = Medium(60)
    for key in random.Random(1).sample(medium.keys, 55):
        del medium.nodes[key]
    medium.wait(60)
    assert medium.agrees()


def test_a_deaf_node_takes_nobody_away_and_lost_packets_are_made_up_for():
    medium = Medium(6)
    deaf, other = medium.keys[:2]
    before = medium.nodes[other].take_routes()
    medium.loses = lambda packet, hearer: hearer == deaf
    medium.wait(60)
    after = medium.nodes[other].take_routes()
    assert all(after[key] == before[key] for key in medium.keys[2:])
    assert medium.nodes[deaf].take_routes() == {}
    medium.loses = lambda packet, hearer: False
    medium.wait(30)
    assert medium.agrees()


def test_a_replay_brings_back_no_node_and_no_signal_and_sends_nobody_away():
    medium = Medium(4)
    gone, restarted, witness, _ = medium.keys
    earlier = medium.nodes[witness].take_routes()[restarted]
    assert medium.nodes[gone].send_signal(FRAME, gone, None)
    assert medium.nodes[witness].send_signal(FRAME, witness, restarted)
    medium.wait(10)
    for key in (gone, restarted):
        medium.nodes.pop(key).leave()
    medium.connect(restarted)
    medium.deliver()
    assert medium.agrees() and len(medium.signals) == 4
    assert medium.nodes[witness].take_routes()[restarted].link != earlier.link
    for order in (list(medium.log), medium.log[::-1]):
        for packet in order:
            medium.queue.append(packet)
            medium.deliver()
            assert medium.agrees() and len(medium.signals) == 4


def test_the_two_nearest_gateways_speak_for_a_node_and_another_takes_over():
    medium, far = Medium(5), b"f" * 32
    distant, first, second, third, asker = medium.keys

    def offering():
        for key, hops in [(distant, 2), (third, 1), (second, 1), (first, 1)] * 2:
            if node := medium.nodes.get(key):
                node.offer(node.take_routes() | {far: NextHop(hops, 1), asker: NextHop(1, 2)})
                medium.deliver()
        return [key for key, node in medium.nodes.items() if node.send_signal(FRAME, far, None)]

    assert offering() == [first, second]
    assert not medium.nodes[first].send_signal(FRAME, asker, None)  # It speaks for itself.
    medium.connect(asker)
    medium.deliver()
    route = medium.nodes[asker].take_routes()[far]
    assert (route.hops, route.gateway, route.by_broker) == (3, first, True)
    medium.nodes.pop(first).leave()
    assert offering() == [second, third]
    medium.deliver()
    medium.signals.clear()
    assert medium.nodes[asker].send_signal(FRAME, asker, far)
    medium.deliver()
    assert medium.signals == [second]


def test_a_packet_is_split_to_fit_and_counts_only_whole_and_signed():
    key, joiner = SigningKey.generate(), fragments.FragmentJoiner()
    frame = SignalFrame(random.Random(1).randbytes(1 << 20), 0)
    packet = packets.Packet(TEAM, key.public, None, b"run", 1, signal=frame)
    raw = packets.sign(key, packet)
    first, *rest, last = fragments.split(raw, 100_000)
    assert len(rest) == 9 and max(map(len, rest)) <= 100_000
    assert not any(map(joiner.add, [last, b"\xc1", b"", first, first, last, *rest, *rest]))
    assert packets.check(joiner.add(last)) == packet
    assert packets.check(packets.sign(SigningKey.generate(), packet)) is None
    assert packets.check(raw[:-1]) is None
