"""This module makes replication's decisions from frames and store snapshots, with no I/O.

New events are pushed down the shortest route from their author, so each arrives about once.
Pushes are only for speed. What keeps the promise is that neighbours announce their clocks, and a
node fetches whatever it was told of and still lacks. A step works only on what has changed.
"""

from collections.abc import Iterable

import msgspec

from relayd_sync.replication.announcements import NeighbourState, NextHop, Outbox, OwnState
from relayd_sync.replication.frames import (
    CHANGES_CAPABILITY,
    MAX_HOPS,
    Announce,
    Changes,
    Frame,
    Hello,
    Unshared,
)
from relayd_sync.storage.clock import Clock, Tip
from relayd_sync.storage.events import author_of

__all__ = ["Fetch", "NextHop", "OrphanEvent", "Replicator", "StoreSnapshot", "TeamSnapshot"]

PUSH_TIMEOUT_S = 1.0  # how long another link may take to bring what a neighbour has announced
MIN_PROGRESS_EVENTS = 100  # a link that brings fewer in that time does not hold up the others
ORPHAN_TIMEOUT_S = 5.0
MAX_UNSHARED = 256
_WHOLE_SPACING_S = 0.02  # for each link, so that whole clocks take the same share of any hub


class TeamSnapshot(msgspec.Struct, frozen=True):
    """This is a team's clock and the nodes that may read it, at one moment."""

    clock: Clock
    readers: frozenset[bytes]
    branches: dict[int, Tip] = {}  # the clock by branch, so that the next one need only amend it


class StoreSnapshot(msgspec.Struct, frozen=True):
    """This is what the core needs to know of the store at one moment."""

    pos: int = 0
    teams: dict[bytes, TeamSnapshot] = {}
    held: dict[tuple[bytes, Tip], bool] = {}  # the answers to `Replicator.unconfirmed_tips`
    last_id: bytes | None = None  # of the event at `pos`


class Fetch(msgspec.Struct, frozen=True):
    """This action asks a link for the events that lead to these tips."""

    link: int
    team: bytes
    tips: list[Tip]


class OrphanEvent(msgspec.Struct, frozen=True):
    """A neighbour pushed an event, and never offered what it depends on."""

    link: int
    team: bytes


class _PushWait(msgspec.Struct):
    """This is a wait for announced events that another link should push."""

    since: float
    tips: set[Tip]
    behind: int


class _Exchange:
    """This is the state of one team on one link."""

    def __init__(self, link: int, peer: bytes, own: OwnState) -> None:
        self.link, self.peer, self.team = link, peer, own.team
        self.heard = NeighbourState()
        self.outbox = Outbox(link, own)
        self.is_refused = False
        self.wait: _PushWait | None = None
        self.fetching = False
        self.last_fetch = 0.0
        self.not_before = 0.0
        self.orphan: tuple[Tip, float] | None = None


class _ReplicatedTeam:
    """This is the state of one team on all links."""

    def __init__(self, team: bytes) -> None:
        self.own = OwnState(team)
        self.readers: frozenset[bytes] = frozenset()
        self.exchanges: dict[int, _Exchange] = {}
        self.to_route: set[bytes] = set()  # the nodes whose route may have changed


class _Neighbour(msgspec.Struct):
    key: bytes
    capability: int = 1
    to_refuse: set[bytes] = set()


class Replicator:
    """The replicator decides what to announce, push and fetch on each link."""

    def __init__(self, me: bytes) -> None:
        self.me = me
        self.snapshot = StoreSnapshot()
        # By team, then node. Each dictionary is replaced when it changes, and only then.
        self.routes: dict[bytes, dict[bytes, NextHop]] = {}
        self._teams: dict[bytes, _ReplicatedTeam] = {}
        self._links: dict[int, _Neighbour] = {}
        self._new_links: set[int] = set()
        self._broker_routes: dict[bytes, dict[bytes, NextHop]] = {}
        self._unsettled: dict[_Exchange, None] = {}  # those with something to fetch or wait for
        self._to_tell: set[int] = set()

    def connect(self, link: int, peer: bytes) -> None:
        self._links[link] = _Neighbour(peer)
        self._new_links.add(link)

    def disconnect(self, link: int) -> None:
        self._links.pop(link, None)
        self._new_links.discard(link)
        for team in self._teams.values():
            self._end_exchange(team, link)
        self._find_routes()

    def set_broker_routes(self, team: bytes, routes: dict[bytes, NextHop]) -> None:
        """These compete with the routes that links offer, and are announced like them."""
        changed = self._broker_routes.get(team, {}).items() ^ routes.items()
        self._broker_routes[team] = dict(routes)
        if team in self._teams:
            self._teams[team].to_route.update(node for node, _ in changed)
            self._find_routes()

    def is_on_broker(self, team: bytes, node: bytes) -> bool:
        """Whether the node itself is present on the team's broker, even if a link is nearer."""
        route = self._broker_routes.get(team, {}).get(node)
        return route is not None and not route.gateway

    def shares(self, peer: bytes, team: bytes) -> bool:
        state = self.snapshot.teams.get(team)
        return state is not None and peer in state.readers

    def on_frame(self, link: int, frame: Hello | Announce | Changes | Unshared) -> bool:
        """Return whether it calls for a step. One that only confirms a push does not."""
        neighbour = self._links[link]
        if isinstance(frame, Hello):
            neighbour.capability = frame.capability
            return True
        exchange = self._exchange(link, frame.team)
        if exchange is None:
            if not isinstance(frame, Unshared) and len(neighbour.to_refuse) < MAX_UNSHARED:
                neighbour.to_refuse.add(frame.team)
                self._to_tell.add(link)
            return True
        team, heard = self._teams[frame.team], exchange.heard
        if isinstance(frame, Unshared):
            self._end_exchange(team, link)
            team.exchanges[link] = fresh = _Exchange(link, neighbour.key, team.own)
            fresh.outbox, fresh.is_refused = exchange.outbox, True
            return True
        if isinstance(frame, Announce):
            if frame.asks or not heard.has_announced:  # It may have had no place for ours yet.
                exchange.outbox.owes_whole, exchange.is_refused = True, False
                team.to_route.add(neighbour.key)
                self._to_tell.add(link)
            team.to_route |= heard.replace(frame)
        elif heard.has_announced:  # If not, our own announcement asks for a whole one.
            team.to_route |= heard.update(frame)
        pushed, held = exchange.outbox.pushed, team.own.clock.tips
        heard.missing = {t for t in heard.missing - held if t != pushed.get(t.stream)}
        if heard.missing:
            self._unsettled[exchange] = None
        return bool(heard.missing or team.to_route)

    def on_push_sent(self, link: int, team: bytes, tips: Iterable[Tip]) -> None:
        if exchange := self._exchange(link, team):
            exchange.outbox.pushed.update((tip.stream, tip) for tip in tips)

    def on_push_received(self, link: int, team: bytes, tips: Iterable[Tip]) -> None:
        """The neighbour holds these, whether or not they are stored here."""
        if exchange := self._exchange(link, team):
            exchange.heard.note_held(tips)

    def on_orphan_pushed(self, link: int, team: bytes, tip: Tip, now: float) -> None:
        if exchange := self._exchange(link, team):
            exchange.orphan = (tip, now)
            self._unsettled[exchange] = None

    def fetched(self, fetch: Fetch, retry_at: float = 0.0) -> None:
        if exchange := self._exchange(fetch.link, fetch.team):
            exchange.fetching, exchange.wait, exchange.not_before = False, None, retry_at

    def unconfirmed_tips(self) -> set[tuple[bytes, Tip]]:
        """The tips that the next snapshot must look up."""
        found: set[tuple[bytes, Tip]] = set()
        for exchange in self._unsettled:
            tips = set(exchange.heard.missing)
            if exchange.wait:
                tips |= exchange.wait.tips
            if exchange.orphan:
                tips.add(exchange.orphan[0])
            found.update((exchange.team, tip) for tip in tips)
        return found

    @property
    def waiting(self) -> bool:
        """Whether time alone may call for another step."""
        return any(each.heard.missing or each.orphan for each in self._unsettled)

    def step(self, snapshot: StoreSnapshot, now: float) -> list[Fetch | OrphanEvent]:
        self.snapshot = snapshot
        self._update_teams()
        self._find_routes()
        busy = {exchange.team for exchange in self._unsettled if exchange.fetching}
        started: set[bytes] = set()
        actions: list[Fetch | OrphanEvent] = []
        # Links take turns, or one that always has something new would starve the others.
        for exchange in sorted(self._unsettled, key=lambda each: (each.last_fetch, each.link)):
            team, heard = exchange.team, exchange.heard
            lacking = heard.missing - snapshot.teams[team].clock.tips
            heard.missing = {tip for tip in lacking if not snapshot.held.get((team, tip))}
            if self._orphan_timed_out(exchange, now):
                actions.append(OrphanEvent(exchange.link, team))
            if not heard.missing:
                exchange.wait = None
                if not (exchange.orphan or exchange.fetching):
                    del self._unsettled[exchange]
            if team in started or not self._is_ready(exchange, now):
                continue
            if (team not in busy and self._no_push_is_due(exchange)) or (
                self._push_timed_out(exchange, now)
            ):
                exchange.fetching, exchange.last_fetch = True, now
                started.add(team)
                actions.append(Fetch(exchange.link, team, sorted(heard.missing)))
        return actions

    def take_links_to_tell(self) -> set[int]:
        """The links that may have new announcements since the last call."""
        links, self._to_tell = self._to_tell & self._links.keys(), set()
        return links

    def announcements(self, link: int, now: float) -> list[Frame]:
        """What to tell a neighbour, once its pushes have reached the snapshot's position."""
        neighbour = self._links[link]
        frames: list[Frame | None] = [Unshared(team) for team in sorted(neighbour.to_refuse)]
        neighbour.to_refuse.clear()
        for exchange in self._exchanges_on(link):
            outbox, heard = exchange.outbox, exchange.heard
            if outbox.is_empty:
                continue
            takes_changes = neighbour.capability >= CHANGES_CAPABILITY and heard.has_announced
            if takes_changes and not outbox.owes_whole:
                frames.append(outbox.take_changes(heard, now))
            else:
                spacing_s = _WHOLE_SPACING_S * (len(self._links) - 1)
                frames.append(outbox.take_whole(heard, now, spacing_s))
        return [frame for frame in frames if frame is not None]

    def announcements_due_at(self, link: int) -> float | None:
        """When to ask again for the announcements that are being held back."""
        times = (exchange.outbox.due_at for exchange in self._exchanges_on(link))
        return min((at for at in times if at is not None), default=None)

    def heard(self, link: int, team: bytes) -> NeighbourState | None:
        """What the neighbour has told of this team, if it has announced it."""
        exchange = self._exchange(link, team)
        return exchange.heard if exchange and exchange.heard.has_announced else None

    def wants(self, link: int, team: bytes) -> frozenset[bytes]:
        """The authors whose new events and signals go down this link."""
        exchange = self._exchange(link, team)
        return exchange.heard.wants if exchange else frozenset()

    def refused_teams(self, link: int) -> set[bytes]:
        return {exchange.team for exchange in self._exchanges_on(link) if exchange.is_refused}

    def _exchange(self, link: int, team: bytes) -> _Exchange | None:
        state = self._teams.get(team)
        return state.exchanges.get(link) if state else None

    def _exchanges_on(self, link: int) -> list[_Exchange]:
        return [team.exchanges[link] for team in self._teams.values() if link in team.exchanges]

    def _end_exchange(self, team: _ReplicatedTeam, link: int) -> None:
        if exchange := team.exchanges.pop(link, None):
            self._unsettled.pop(exchange, None)
            team.to_route.update(exchange.heard.hops, [exchange.peer])

    def _update_teams(self) -> None:
        for team_id in self._teams.keys() - self.snapshot.teams.keys():
            self._set_readers(self._teams.pop(team_id), frozenset())
        for team_id, state in self.snapshot.teams.items():
            team = self._teams.get(team_id) or self._teams.setdefault(
                team_id, _ReplicatedTeam(team_id)
            )
            if state.readers is not team.readers or self._new_links:
                self._set_readers(team, state.readers)
            if streams := team.own.set_clock(state.clock):
                for exchange in team.exchanges.values():
                    exchange.outbox.streams |= streams
                self._to_tell.update(team.exchanges)
        self._new_links.clear()

    def _set_readers(self, team: _ReplicatedTeam, readers: frozenset[bytes]) -> None:
        team.to_route |= team.readers ^ readers
        team.readers = readers
        for link, neighbour in self._links.items():
            is_shared = neighbour.key in readers
            if is_shared == (link in team.exchanges):
                continue
            self._to_tell.add(link)
            if is_shared:
                team.exchanges[link] = _Exchange(link, neighbour.key, team.own)
                neighbour.to_refuse.discard(team.own.team)
            else:
                self._end_exchange(team, link)
                neighbour.to_refuse.add(team.own.team)

    def _find_routes(self) -> None:
        has_changed = self.routes.keys() != self._teams.keys()
        for team in self._teams.values():
            found = {node: self._best_route(team, node) for node in team.to_route}
            team.to_route.clear()
            if nodes := {n for n, route in found.items() if route != team.own.routes.get(n)}:
                merged = {**team.own.routes, **found}
                team.own.routes = {node: route for node, route in merged.items() if route}
                for exchange in team.exchanges.values():
                    exchange.outbox.nodes |= nodes
                self._to_tell.update(team.exchanges)
                has_changed = True
        if has_changed:
            self.routes = {team_id: team.own.routes for team_id, team in self._teams.items()}

    def _best_route(self, team: _ReplicatedTeam, node: bytes) -> NextHop | None:
        if node == self.me or node not in team.readers:
            return None
        by_broker = self._broker_routes.get(team.own.team, {}).get(node)
        offers = [by_broker] if by_broker else []
        for link, exchange in team.exchanges.items():
            if exchange.peer == node and exchange.heard.has_announced:
                offers.append(NextHop(1, link))
            elif (hops := exchange.heard.hops.get(node, MAX_HOPS)) < MAX_HOPS:
                offers.append(NextHop(max(1, hops) + 1, link))
        return min(offers, default=None)

    def _is_ready(self, exchange: _Exchange, now: float) -> bool:
        held, team = self.snapshot.held, exchange.team
        confirmed = any(held.get((team, tip)) is False for tip in exchange.heard.missing)
        return confirmed and not exchange.fetching and now >= exchange.not_before

    def _no_push_is_due(self, exchange: _Exchange) -> bool:
        routes = self.routes[exchange.team]
        found = (routes.get(author_of(tip.stream)) for tip in exchange.heard.missing)
        return all(route is None or route.link == exchange.link for route in found)

    def _push_timed_out(self, exchange: _Exchange, now: float) -> bool:
        team, wait = exchange.team, exchange.wait
        clock = self.snapshot.teams[team].clock
        if wait is not None:
            if now < wait.since + PUSH_TIMEOUT_S:
                return False
            arrived = all(self.snapshot.held.get((team, tip)) for tip in wait.tips)
            gained = wait.behind - clock.behind(Clock(frozenset(wait.tips)))
            if not arrived and gained < MIN_PROGRESS_EVENTS:
                return True
        tips = set(exchange.heard.missing)
        exchange.wait = _PushWait(now, tips, clock.behind(Clock(frozenset(tips))))
        return False

    def _orphan_timed_out(self, exchange: _Exchange, now: float) -> bool:
        if exchange.orphan is None:
            return False
        tip, since = exchange.orphan
        held = self.snapshot.held.get((exchange.team, tip))
        overdue = held is False and not exchange.heard.missing and now >= since + ORPHAN_TIMEOUT_S
        if held or overdue:
            exchange.orphan = None
        return overdue
