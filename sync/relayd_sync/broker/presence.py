"""This module decides which members are on a broker, and the routes through it. It does no I/O.

A node that connects greets the team once. From then on it probes only the member after it in the
order of keys, and one other in rotation, so idle traffic does not grow with the team. It tells the
team of a member that stops answering, and every node drops that member unless it speaks up.

A member counts only after it has answered a recent question, and its packets only in rising
order, so a replay shows nobody as present. Time is counted in ticks, so neither a wrong clock nor
a suspended process makes a member look silent.
"""

import os
from collections.abc import Callable, Iterator, Set
from itertools import count

import msgspec

from relayd_sync.broker.packets import Heartbeat, Packet
from relayd_sync.replication.core import NextHop
from relayd_sync.replication.frames import MAX_HOPS, SignalFrame

TICK_S = 5.0
BROKER_HOPS = 2
_MAX_UNANSWERED = 3
_GRACE_TICKS = 2  # A member that is said to be silent has this long to speak up.
_MAX_GATEWAYS = 2  # The second carries a node's signals while the first is not yet missed.
_route_numbers = count(-1, -1)


class _PresentMember(msgspec.Struct):
    run: bytes
    last_direct: int
    last_to_team: int  # The two subjects are not delivered in step.
    route_number: int = msgspec.field(default_factory=lambda: next(_route_numbers))
    revision: int = 0
    behind: dict[bytes, int] = {}
    unanswered: int = 0
    grace: int | None = None


class BrokerPresence:
    """This is one node's view of who is on the broker, for the length of one connection."""

    def __init__(self, me: bytes, team: bytes, send: Callable[[Packet], None]) -> None:
        self.routes_changed = False
        self._me, self._team, self._send = me, team, send
        self._run, self._number = os.urandom(16), 0
        self._members: Set[bytes] = frozenset()
        self._present: dict[bytes, _PresentMember] = {}
        self._gateways: dict[bytes, _PresentMember] = {}
        self._settled_at: dict[bytes, int] = {}  # Answers to packets up to this one are stale.
        self._challenged: set[bytes] = set()
        self._last_roamed = me
        self._revision = 0
        self._behind: dict[bytes, int] = {}
        self._offered_from: dict[bytes, NextHop] | None = None

    def greet(self, members: Set[bytes]) -> None:
        self._members = members
        self._beat(None, Heartbeat(asks=True))

    def leave(self) -> None:
        self._beat(None, Heartbeat(leaves=True))

    def set_members(self, members: Set[bytes]) -> None:
        if members is self._members:
            return
        earlier, self._members = self._members, members
        for node in self._present.keys() - members:
            self._drop(node)
        for node in members - earlier - {self._me}:  # Its greeting may have come too early.
            self._probe(node)

    def tick(self) -> None:
        self._challenged.clear()
        silent = []
        for node, member in list(self._present.items()):
            if member.grace is not None:
                member.grace -= 1
                if not member.grace:
                    self._drop(node)
            elif member.unanswered >= _MAX_UNANSWERED:
                member.grace = _GRACE_TICKS
                silent.append((node, member.run))
        if silent:
            self._beat(None, Heartbeat(silent=silent))
        for node in set(self._due_for_probe()):
            self._probe(node)
            if node in self._present:
                self._present[node].unanswered += 1

    def on_packet(self, packet: Packet) -> bool:
        """Take in a packet whose signature is good. Return whether it is new, from one present."""
        node, beat = packet.sender, packet.heartbeat or Heartbeat()
        is_for_me = packet.team == self._team and packet.target in (None, self._me)
        if not is_for_me or node == self._me or node not in self._members:
            return False
        member = self._present.get(node)
        if member and member.run == packet.run:
            if not _is_next(member, packet):
                return False
        elif self._proves_presence(node, beat):
            member = self._present[node] = _PresentMember(packet.run, packet.number, packet.number)
            self._gateways.pop(node, None)
            self._settled_at[node], self.routes_changed = self._number, True
        else:
            if beat.asks or not (beat.leaves or node in self._challenged):
                self._challenged.add(node)
                self._answer(packet, known_revision=0, asks=True)
            return False
        member.unanswered, member.grace = 0, None
        self._on_heartbeat(packet, member, beat)
        return True

    def send_signal(self, frame: SignalFrame, origin: bytes, target: bytes | None) -> bool:
        """Return whether it was sent. Of others' signals to the team, only those behind us are."""
        if target is None:
            if not self._present or (origin != self._me and origin not in self._behind):
                return False
        elif target not in self._present:
            if not (offers := sorted(self._offers(target))):
                return False
            _, target = offers[0]
        self._send(self._packet(target, None, frame))
        return True

    def take_routes(self) -> dict[bytes, NextHop]:
        self.routes_changed, self._offered_from = False, None
        found: dict[bytes, NextHop] = {}
        for gateway, member in sorted(self._gateways.items()):
            for node, hops in member.behind.items():
                route = NextHop(BROKER_HOPS + max(1, hops), member.route_number, gateway)
                if route.hops < (found[node].hops if node in found else MAX_HOPS + 1):
                    found[node] = route
        found.pop(self._me, None)
        return found | {n: NextHop(BROKER_HOPS, m.route_number) for n, m in self._present.items()}

    def offer(self, routes: dict[bytes, NextHop]) -> None:
        """Act as a gateway to the nodes that only links lead to, unless others are nearer."""
        if routes is self._offered_from:
            return
        self._offered_from = routes
        behind = {
            node: route.hops
            for node, route in routes.items()
            if not route.by_broker and node not in self._present and self._leads_to(node, route)
        }
        if behind != self._behind:
            self._behind, self._revision = behind, self._revision + 1
            self._beat(None, Heartbeat(revision=self._revision, behind=behind))

    def _leads_to(self, node: bytes, route: NextHop) -> bool:
        better = [hops for hops, key in self._offers(node) if (hops, key) < (route.hops, self._me)]
        return len(better) < _MAX_GATEWAYS and all(hops == route.hops for hops in better)

    def _offers(self, node: bytes) -> list[tuple[int, bytes]]:
        return [(m.behind[node], key) for key, m in self._gateways.items() if node in m.behind]

    def _due_for_probe(self) -> Iterator[bytes]:
        """Each member that does not answer widens the search, since many may have gone at once."""
        wanted = 1
        for node in _in_turn_after(self._me, self._present.keys()):
            if wanted or self._present[node].unanswered:
                wanted += 1 if self._present[node].unanswered else -1
                yield node
        # This mends a view that has missed a greeting, a farewell or a change of `behind`.
        for node in _in_turn_after(self._last_roamed, self._members - {self._me})[:1]:
            self._last_roamed = node
            yield node

    def _proves_presence(self, node: bytes, beat: Heartbeat) -> bool:
        run, number = beat.answers or (b"", 0)
        return run == self._run and number > self._settled_at.get(node, 0)

    def _on_heartbeat(self, packet: Packet, member: _PresentMember, beat: Heartbeat) -> None:
        if beat.leaves:
            self._drop(packet.sender)
            return
        if beat.behind is not None and beat.revision > member.revision:
            member.revision, member.behind = beat.revision, beat.behind
            self._gateways[packet.sender], self.routes_changed = member, True
            if not beat.behind:
                del self._gateways[packet.sender]
        for node, run in beat.silent:
            accused = self._present.get(node)
            if node == self._me:
                self._beat(None, Heartbeat())
            elif accused and accused.run == run and accused.grace is None:
                accused.grace = _GRACE_TICKS
        if beat.asks:
            self._answer(packet, beat.known_revision, asks=False)

    def _answer(self, packet: Packet, known_revision: int, *, asks: bool) -> None:
        beat = Heartbeat(asks=asks, answers=(packet.run, packet.number))
        if known_revision != self._revision:
            beat.revision, beat.behind = self._revision, self._behind
        self._beat(packet.sender, beat)

    def _probe(self, node: bytes) -> None:
        revision = self._present[node].revision if node in self._present else 0
        self._beat(node, Heartbeat(asks=True, known_revision=revision))

    def _drop(self, node: bytes) -> None:
        del self._present[node]
        self._gateways.pop(node, None)
        self._settled_at[node], self.routes_changed = self._number, True

    def _beat(self, target: bytes | None, beat: Heartbeat) -> None:
        self._send(self._packet(target, beat, None))

    def _packet(
        self, target: bytes | None, beat: Heartbeat | None, frame: SignalFrame | None
    ) -> Packet:
        self._number += 1
        return Packet(self._team, self._me, target, self._run, self._number, beat, frame)


def _is_next(member: _PresentMember, packet: Packet) -> bool:
    if packet.target is None and packet.number > member.last_to_team:
        member.last_to_team = packet.number
    elif packet.target is not None and packet.number > member.last_direct:
        member.last_direct = packet.number
    else:
        return False
    return True


def _in_turn_after(start: bytes, nodes: Set[bytes]) -> list[bytes]:
    return sorted(nodes, key=lambda node: (node <= start, node))
