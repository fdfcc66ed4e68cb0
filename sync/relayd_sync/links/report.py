"""This module defines the report on the links, a file that any process can read."""

from typing import Literal

import msgspec
from msgspec.structs import replace

from relayd_sync.replication.peer_limits import LimitedActivity
from relayd_sync.util.cache_files import read_cache

LinkState = Literal["connecting", "up", "away", "refused"]
BrokerState = Literal["connecting", "up", "down", "refused", "full", "wiped", "lying"]


class LinkReport(msgspec.Struct):
    """This is the state of one link, with the reason if it is down."""

    peer: bytes
    dialled: bool
    state: LinkState = "connecting"
    error: str | None = None
    next_step: str | None = None
    last_success: float | None = None
    refused_teams: list[bytes] = []


class BrokerReport(msgspec.Struct):
    """This is the state of one team's broker, with the reason if it is not well."""

    state: BrokerState = "connecting"
    error: str | None = None
    next_step: str | None = None
    last_success: float | None = None
    is_level: bool = False  # This node has published all that it owes, and knows of no loss.
    carries_mail: bool = False  # It does so also after a wipe, and with no room for a file.


class NodeContact(msgspec.Struct):
    """This says when and how another node of a team was last reached."""

    last_seen: float
    reachable: bool = False
    via: bytes | None = None  # the neighbour that it is reached through
    version: str | None = None
    capability: int | None = None  # known of neighbours only
    heights: dict[bytes, int] | None = None  # its clock when it was last a neighbour
    by_broker: bool = False  # Then `via` is the gateway, if there is one.

    @property
    def is_neighbour(self) -> bool:
        return self.reachable and not self.via and not self.by_broker


class PeerFault(msgspec.Struct):
    """This records one way in which a peer broke the protocol."""

    peer: bytes
    what: str
    at: float


class PackedHeights(msgspec.Struct):
    """This has the neighbours' clocks, which mostly agree, as one and how each differs."""

    base: dict[bytes, int]
    differences: dict[bytes, dict[bytes, int]]  # by node; 0 for a stream that it lacks


class EngineReport(msgspec.Struct):
    """This is the whole content of the report file."""

    links: list[LinkReport] = []
    contacts: dict[bytes, dict[bytes, NodeContact]] = {}  # team, then node
    faults: list[PeerFault] = []
    troubles: dict[bytes, str] = {}  # why a team's events cannot be stored here
    slowed: dict[bytes, dict[LimitedActivity, float]] = {}  # when each node last passed each limit
    brokers: dict[bytes, BrokerReport] = {}  # by team
    heights: dict[bytes, PackedHeights] = {}  # by team; only the file has the contacts' clocks here


def pack_report(report: EngineReport) -> bytes:
    contacts, heights = {}, {}
    for team, nodes in report.contacts.items():
        clocks = {key: each.heights for key, each in nodes.items() if each.heights is not None}
        base = next((clock for key, clock in clocks.items() if nodes[key].reachable), None)
        base = next(iter(clocks.values()), {}) if base is None else base
        differences = {key: _differences(base, clock) for key, clock in clocks.items()}
        heights[team] = PackedHeights(base, differences)
        contacts[team] = {key: replace(each, heights=None) for key, each in nodes.items()}
    return msgspec.msgpack.encode(replace(report, contacts=contacts, heights=heights))


def _differences(base: dict[bytes, int], clock: dict[bytes, int]) -> dict[bytes, int]:
    if clock == base:
        return {}
    return {stream: clock.get(stream, 0) for stream, _ in sorted(base.items() ^ clock.items())}


def read_report(path: str) -> EngineReport:
    report = read_cache(path, EngineReport)
    for team, packed in report.heights.items():
        for key, differences in packed.differences.items():
            clock = packed.base | differences
            if 0 in differences.values():
                clock = {stream: seq for stream, seq in clock.items() if seq}
            report.contacts[team][key].heights = clock
    report.heights = {}
    return report


def reachable_nodes(path: str, team: bytes) -> set[bytes]:
    contacts = read_cache(path, EngineReport).contacts.get(team, {})
    return {key for key, contact in contacts.items() if contact.reachable}
