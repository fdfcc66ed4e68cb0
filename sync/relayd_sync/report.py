"""What the owner of the links knows, as a file that any process can read."""

from typing import Literal

import msgspec

from relayd_sync.caches import read_cache

LinkState = Literal["connecting", "up", "away", "refused"]


class LinkReport(msgspec.Struct):
    peer: bytes
    dialled: bool
    state: LinkState = "connecting"
    error: str | None = None
    next_step: str | None = None
    last_success: float | None = None
    refused_teams: list[bytes] = []


class Contact(msgspec.Struct):
    """Another node of a team."""

    last_seen: float
    reachable: bool = False
    via: bytes | None = None  # the neighbour that it is reached through
    version: str | None = None
    heights: dict[bytes, int] | None = None  # its clock when it was last a neighbour


class Fault(msgspec.Struct):
    peer: bytes
    what: str
    at: float


class Report(msgspec.Struct):
    links: list[LinkReport] = []
    contacts: dict[bytes, dict[bytes, Contact]] = {}  # team, then node
    faults: list[Fault] = []
    troubles: dict[bytes, str] = {}  # why a team's events cannot be stored here


def read_report(path: str) -> Report:
    return read_cache(path, Report)


def reachable_nodes(path: str, team: bytes) -> set[bytes]:
    contacts = read_report(path).contacts.get(team, {})
    return {key for key, contact in contacts.items() if contact.reachable}
