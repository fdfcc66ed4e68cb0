"""This module defines the shape of status.

These field names are what `--json` and the HTTP API promise.
"""

from typing import Literal

import msgspec

# The Python client's users import all of these from here.
from relayd.attention.model import AttentionItem as AttentionItem
from relayd.broker.model import BrokerStatus as BrokerStatus
from relayd.common.problem import Problem as Problem
from relayd.files.model import AttachmentInfo
from relayd.links.model import LinkStatus as LinkStatus
from relayd.links.model import Synced as Synced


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
    by_broker: bool = False  # It is reached through the broker, and then through `via`, if set.
    broker: str | None = None  # the state of its connection to the broker, by its last report
    version: str | None = None
    lag: int | None = None  # events that it lacks, by its last report
    ahead: int | None = None  # events that it has and this node lacks
    in_transit: int = 0  # deliveries that it has not confirmed
    neighbours: list[str] = []  # the nodes that it has a link with, by its last report
    links: list[str] | None = None  # the nodes that a link is set up with, even if it is away
    separates: list[list[str]] = []  # the groups of nodes that only this one joins

    @property
    def path(self) -> str:
        """Say what leads to a node that is not a neighbour."""
        steps = (["the broker"] if self.by_broker else []) + ([self.via] if self.via else [])
        return f"through {' and '.join(steps)}" if steps else ""


class HeldTask(msgspec.Struct):
    id: str
    title: str
    state: str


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
    presence: Literal["idle", "thinking", "waiting", "limited", "unreachable"] | None = None
    fix: str | None = None
    reachable: bool = True  # its node
    last_state: Literal["here", "offline", "broken"] | None = None  # by its own node's last report
    last_heard: str | None = None
    generation: int | None = None  # of its agent's binding
    limit: str | None = None  # the harness's own words, while its presence is `limited`
    limited_since: str | None = None
    stall: str | None = None  # why its agent leaves mail unread, though it is at rest
    stalled_since: str | None = None
    since: str | None = None  # when its presence, or else its state, began
    tasks: list[HeldTask] = []
    concern: str | None = None  # what of `reason` is more than evidence of a healthy route


class TeamStatus(msgspec.Struct):
    name: str
    id: str
    clock: dict[str, int]
    nodes: list[NodeStatus]
    seats: list[SeatStatus]
    projects: list[str]
    folded_seats: int = 0  # long-unused seats that `seats` leaves out


class FileStatus(msgspec.Struct, kw_only=True):
    count: int = 0
    size: int = 0  # with the parts of those that are coming
    quota: int | None = None
    coming: list[AttachmentInfo] = []  # the first few, starting with those that have begun
    coming_count: int = 0
    undelivered: dict[str, int] = {}  # how many files are kept for each node that lacks them


class Status(msgspec.Struct):
    node: str
    key: str
    daemon: DaemonStatus
    teams: list[TeamStatus]
    links: list[LinkStatus]
    problems: list[Problem]
    attention: list[AttentionItem] = []  # all that waits for a person, with no `detail`
    files: FileStatus | None = None  # A granted key is not shown it.
    advice: list[Problem] = []  # worth changing, though nothing is wrong
    brokers: list[BrokerStatus] = []
