"""Replication's decisions, with no I/O: frames and surveys in, announcements and fetches out.

New events are pushed down the shortest route from their author, so each arrives about once.
Pushes are only for speed. What keeps the promise is that neighbours announce their clocks, and a
node fetches whatever it was told of and still lacks.
"""

from collections.abc import Iterator

import msgspec

from relayd_sync.clock import Clock, Tip
from relayd_sync.events import author_of
from relayd_sync.frames import MAX_HOPS, Announce, Frame, Unshared

PATIENCE_S = 1.0  # how long another link may take to bring what a neighbour has announced
BRISK_EVENTS = 100  # a link that brings fewer in that time does not hold up the others
STRAY_S = 5.0
MAX_UNSHARED = 256


class TeamState(msgspec.Struct, frozen=True):
    clock: Clock
    readers: frozenset[bytes]


class Survey(msgspec.Struct, frozen=True):
    """The store at one moment."""

    pos: int = 0
    teams: dict[bytes, TeamState] = {}
    held: dict[tuple[bytes, Tip], bool] = {}  # the answers to `Replicator.doubtful`


class Fetch(msgspec.Struct, frozen=True):
    link: int
    team: bytes
    tips: list[Tip]


class Stray(msgspec.Struct, frozen=True):
    """A neighbour pushed an event, and never offered what it depends on."""

    link: int
    team: bytes


class Route(msgspec.Struct, frozen=True, order=True):
    hops: int
    link: int


class _Wait(msgspec.Struct):
    since: float
    tips: set[Tip]
    behind: int


class _Exchange(msgspec.Struct):
    """One team on one link."""

    told: Announce | None = None
    heard: Announce | None = None
    lacking: set[Tip] = set()  # announced, and not known to be held
    wait: _Wait | None = None
    fetching: bool = False
    last_fetch: float = 0.0
    not_before: float = 0.0
    stray: tuple[Tip, float] | None = None


class _Neighbour(msgspec.Struct):
    key: bytes
    exchanges: dict[bytes, _Exchange] = {}
    to_refuse: set[bytes] = set()
    refused: set[bytes] = set()


class Replicator:
    def __init__(self, me: bytes) -> None:
        self.me = me
        self.survey = Survey()
        self.routes: dict[bytes, dict[bytes, Route]] = {}  # team, then node
        self._links: dict[int, _Neighbour] = {}

    def connect(self, link: int, peer: bytes) -> None:
        self._links[link] = _Neighbour(peer)

    def disconnect(self, link: int) -> None:
        self._links.pop(link, None)
        self._find_routes()

    def shares(self, peer: bytes, team: bytes) -> bool:
        state = self.survey.teams.get(team)
        return state is not None and peer in state.readers

    def hear(self, link: int, frame: Announce | Unshared) -> None:
        neighbour = self._links[link]
        exchange = neighbour.exchanges.get(frame.team)
        if exchange is None:
            if isinstance(frame, Announce) and len(neighbour.to_refuse) < MAX_UNSHARED:
                neighbour.to_refuse.add(frame.team)
        elif isinstance(frame, Unshared):
            neighbour.exchanges[frame.team] = _Exchange(told=exchange.told)
            neighbour.refused.add(frame.team)
        else:
            if exchange.heard is None:
                exchange.told = None  # it may have had no place yet for what we told it
            exchange.heard = frame
            exchange.lacking = set(frame.clock.tips)
            neighbour.refused.discard(frame.team)

    def pushed_unplaced(self, link: int, team: bytes, tip: Tip, now: float) -> None:
        if exchange := self._exchange(link, team):
            exchange.stray = (tip, now)

    def fetched(self, fetch: Fetch, retry_at: float = 0.0) -> None:
        if exchange := self._exchange(fetch.link, fetch.team):
            exchange.fetching, exchange.wait, exchange.not_before = False, None, retry_at

    def doubtful(self) -> set[tuple[bytes, Tip]]:
        """The tips that the next survey must look up."""
        found: set[tuple[bytes, Tip]] = set()
        for _, team, exchange in self._exchanges():
            exchange.lacking -= self.survey.teams[team].clock.tips
            tips = set(exchange.lacking)
            if exchange.wait:
                tips |= exchange.wait.tips
            if exchange.stray:
                tips.add(exchange.stray[0])
            found.update((team, tip) for tip in tips)
        return found

    @property
    def waiting(self) -> bool:
        """Whether time alone may call for another step."""
        return any(e.lacking or e.stray for _, _, e in self._exchanges())

    def step(self, survey: Survey, now: float) -> list[Fetch | Stray]:
        self.survey = survey
        for neighbour in self._links.values():
            shared = [team for team in survey.teams if self.shares(neighbour.key, team)]
            neighbour.to_refuse |= neighbour.exchanges.keys()
            neighbour.to_refuse -= set(shared)
            neighbour.exchanges = {t: neighbour.exchanges.get(t) or _Exchange() for t in shared}
        self._find_routes()
        busy = {team for _, team, exchange in self._exchanges() if exchange.fetching}
        started: set[bytes] = set()
        actions: list[Fetch | Stray] = []
        # Links take turns, or one that always has something new would starve the others.
        for link, team, exchange in sorted(self._exchanges(), key=lambda each: each[2].last_fetch):
            exchange.lacking = {t for t in exchange.lacking if not survey.held.get((team, t))}
            if self._has_stray(team, exchange, now):
                actions.append(Stray(link, team))
            if team in started or not self._is_ready(team, exchange, now):
                continue
            if (team not in busy and self._no_push_is_due(link, team, exchange)) or (
                self._has_waited_in_vain(team, exchange, now)
            ):
                exchange.fetching, exchange.last_fetch = True, now
                started.add(team)
                actions.append(Fetch(link, team, sorted(exchange.lacking)))
        return actions

    def announcements(self, link: int) -> list[Frame]:
        """What to tell a neighbour, once its pushes have reached the survey's position."""
        neighbour = self._links[link]
        frames: list[Frame] = [Unshared(team) for team in sorted(neighbour.to_refuse)]
        neighbour.to_refuse.clear()
        for team, exchange in neighbour.exchanges.items():
            routes = self.routes[team]
            frame = Announce(
                team,
                self.survey.teams[team].clock,
                hops={node: route.hops for node, route in routes.items() if route.link != link},
                wants=frozenset(node for node, route in routes.items() if route.link == link),
            )
            if frame != exchange.told:
                exchange.told = frame
                frames.append(frame)
        return frames

    def heard(self, link: int, team: bytes) -> Announce | None:
        exchange = self._exchange(link, team)
        return exchange.heard if exchange else None

    def wants(self, link: int, team: bytes) -> frozenset[bytes]:
        """The authors whose new events and signals go down this link."""
        heard = self.heard(link, team)
        return heard.wants if heard else frozenset()

    def refused_teams(self, link: int) -> set[bytes]:
        neighbour = self._links[link]
        return neighbour.refused & neighbour.exchanges.keys()

    def _exchange(self, link: int, team: bytes) -> _Exchange | None:
        neighbour = self._links.get(link)
        return neighbour.exchanges.get(team) if neighbour else None

    def _exchanges(self) -> Iterator[tuple[int, bytes, _Exchange]]:
        for link, neighbour in self._links.items():
            for team, exchange in neighbour.exchanges.items():
                yield link, team, exchange

    def _find_routes(self) -> None:
        self.routes = {team: {} for team in self.survey.teams}
        for link, team, exchange in self._exchanges():
            if exchange.heard is None:
                continue
            routes, members = self.routes[team], self.survey.teams[team].readers
            offered = {node: max(1, hops) for node, hops in exchange.heard.hops.items()}
            for node, hops in (offered | {self._links[link].key: 0}).items():
                if hops < MAX_HOPS and node in members and node != self.me:
                    route = Route(hops + 1, link)
                    routes[node] = min(route, routes.get(node, route))

    def _is_ready(self, team: bytes, exchange: _Exchange, now: float) -> bool:
        if not exchange.lacking:
            exchange.wait = None
        confirmed = any(self.survey.held.get((team, tip)) is False for tip in exchange.lacking)
        return confirmed and not exchange.fetching and now >= exchange.not_before

    def _no_push_is_due(self, link: int, team: bytes, exchange: _Exchange) -> bool:
        routes = (self.routes[team].get(author_of(tip.stream)) for tip in exchange.lacking)
        return all(route is None or route.link == link for route in routes)

    def _has_waited_in_vain(self, team: bytes, exchange: _Exchange, now: float) -> bool:
        clock, wait = self.survey.teams[team].clock, exchange.wait
        if wait is not None:
            if now < wait.since + PATIENCE_S:
                return False
            arrived = all(self.survey.held.get((team, tip)) for tip in wait.tips)
            gained = wait.behind - clock.behind(Clock(frozenset(wait.tips)))
            if not arrived and gained < BRISK_EVENTS:
                return True
        tips = set(exchange.lacking)
        exchange.wait = _Wait(now, tips, clock.behind(Clock(frozenset(tips))))
        return False

    def _has_stray(self, team: bytes, exchange: _Exchange, now: float) -> bool:
        if exchange.stray is None:
            return False
        tip, since = exchange.stray
        held = self.survey.held.get((team, tip))
        overdue = held is False and not exchange.lacking and now >= since + STRAY_S
        if held or overdue:
            exchange.stray = None
        return overdue
