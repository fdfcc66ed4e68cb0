"""The shape of status. These field names are what `--json` and the HTTP API promise."""

from typing import Literal

import msgspec


class DaemonStatus(msgspec.Struct):
    running: bool
    pid: int | None = None
    version: str | None = None
    listen: str | None = None
    http: str | None = None


class NodeStatus(msgspec.Struct, kw_only=True):
    name: str
    key: str
    this_node: bool
    role: Literal["founder", "admin", "member"]
    reachable: bool
    last_seen: str | None
    via: str | None = None
    version: str | None = None
    lag: int | None = None  # events that it lacks, by its last word
    ahead: int | None = None  # events that it has and this node lacks
    in_transit: int = 0  # deliveries that it has not confirmed
    neighbours: list[str] = []  # the nodes that it has a link with, by its last word


class SeatStatus(msgspec.Struct, kw_only=True):
    name: str
    node: str
    state: Literal["here", "offline", "not_here", "broken"]
    route: str | None = None
    reason: str
    unread: int
    unnoticed: int
    tags: list[str]
    person: bool
    harness: str | None = None
    presence: Literal["idle", "thinking", "waiting", "unreachable"] | None = None
    fix: str | None = None
    reachable: bool = True  # its node
    last_state: Literal["here", "offline", "broken"] | None = None  # by its own node's last word
    last_heard: str | None = None
    generation: int | None = None  # of its agent's binding


class TeamStatus(msgspec.Struct):
    name: str
    id: str
    clock: dict[str, int]
    nodes: list[NodeStatus]
    seats: list[SeatStatus]
    projects: list[str]


class LinkStatus(msgspec.Struct, kw_only=True):
    peer: str
    state: Literal["up", "connecting", "away", "refused", "down"]
    error: str | None = None
    next_step: str | None = None
    direction: Literal["out", "in"]
    carrier: str | None = None
    last_success: str | None = None


class Problem(msgspec.Struct):
    what: str
    fix: str
    team: str | None = None


class Status(msgspec.Struct):
    node: str
    key: str
    daemon: DaemonStatus
    teams: list[TeamStatus]
    links: list[LinkStatus]
    problems: list[Problem]


class Synced(msgspec.Struct):
    links: list[LinkStatus]  # the peers of those that are `up` hold what this node holds
