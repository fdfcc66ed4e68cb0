"""This module keeps what each node last said of itself, as a file that any process can read."""

from typing import Annotated

import msgspec

from relayd.common.home import Home
from relayd_sync.storage.events import WallMs
from relayd_sync.util.cache_files import read_cache

MAX_PROBLEMS = 50
_Text = Annotated[str, msgspec.Meta(max_length=500)]
_Count = Annotated[int, msgspec.Meta(ge=0)]


class ReportedProblem(msgspec.Struct, frozen=True, omit_defaults=True):
    id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{12}\Z")]
    what: _Text
    fix: _Text
    since_ms: WallMs
    of_team: bool = False  # as opposed to the whole machine
    paused: _Text | None = None  # the seat whose wake budget is spent, or "" for the team's


class LastContact(msgspec.Struct, frozen=True, omit_defaults=True):
    """This is what a node ran when it was last a neighbour and, for release 0.1, what it held."""

    version: Annotated[str, msgspec.Meta(max_length=64)]
    heights: dict[bytes, int] = {}


class NodeProgress(msgspec.Struct, frozen=True):
    """A node holds the events up to these heights, except for this many."""

    heights: dict[bytes, _Count]
    missing: _Count = 0


class NodeReport(msgspec.Struct, omit_defaults=True):
    version: Annotated[str, msgspec.Meta(max_length=64)]
    neighbours: list[bytes]  # the members that it has a link with
    heights: dict[bytes, _Count]  # its clock, which it sends only while it reaches release 0.1
    # How far its clock is ahead of the hearer's, who fills this in; 0 if they nearly agree.
    skew_s: int = 0
    problems: Annotated[list[ReportedProblem], msgspec.Meta(max_length=MAX_PROBLEMS)] = []
    met: dict[bytes, LastContact] = {}  # for members that are never online with those nodes
    dials: list[bytes] | None = None  # the members that it dials, even while they are away
    lagging: dict[bytes, _Count] = {}  # how many of its events each slow neighbour lacks
    broker: Annotated[str, msgspec.Meta(max_length=16)] | None = None  # its state, if one is set
    is_level: bool = False  # It holds all that the broker has carried, and owes it nothing.
    on_leaving: NodeProgress | None = None  # The hearer fills this in when it loses the node.


NodeReports = dict[bytes, dict[bytes, NodeReport]]  # team, then node


def read_node_reports(home: Home) -> NodeReports:
    return read_cache(home.node_report, NodeReports)
