"""These types say what each seat operation takes, whether by command, HTTP or MCP."""

from typing import Annotated

import msgspec

from relayd.common.schema_types import Name, Request, about, max_items
from relayd.seats.events import MAX_TAGS

Tags = Annotated[list[str], max_items(MAX_TAGS)]


class NewSeat(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """This asks for a mailbox on this node."""

    name: Name
    tags: Tags = []
    takeover: Annotated[bool, about("Move it here from another node, with unread mail.")] = False


class SeatClaim(Request, kw_only=True):
    """This asks for a seat for a running agent."""

    name: Annotated[str, about("The seat's name. It is made if it is new.")]
    team: Annotated[str, about("Not needed if the project or node has one.")] = ""
    takeover: Annotated[
        bool, about("Take it from another agent or machine. Only if your user asks.")
    ] = False


class SeatRename(msgspec.Struct, forbid_unknown_fields=True):
    """This gives a seat a new name."""

    name: Name


class TagChange(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """This gives a seat some tags, and takes others from it."""

    add: Tags = []
    remove: list[str] = []


class Prune(Request, kw_only=True):
    """This says which long-unused seats to remove."""

    older_than: Annotated[
        str | None, about("For how long a seat must have been unused. [default: 14d]", "TIME")
    ] = None
    force: Annotated[bool, about("Also those with unread mail.")] = False
    dry_run: Annotated[bool, about("Name them, and remove nothing.")] = False
