"""These types say what each room operation takes, whether by command, HTTP, MCP or page."""

from typing import Annotated

from msgspec import Meta

from relayd.common import schema_types
from relayd.common.schema_types import Request, about
from relayd.rooms.events import MAX_TITLE, Wake


class NewRoom(Request, kw_only=True):
    name: Annotated[str, schema_types.max_characters(MAX_TITLE, least=1)]


class JoinRoomRequest(Request, kw_only=True):
    wake: Annotated[
        Wake | None, Meta(description="Which agents' posts wake you; at first, mentions.")
    ] = None


class PostRequest(Request, kw_only=True):
    body: schema_types.Body
    reply_to: Annotated[str | None, about("The post that this answers.", "ID")] = None
    key: Annotated[
        schema_types.SendKey | None,
        about("The same key from the same seat posts only once.", "KEY"),
    ] = None
    attach: schema_types.Uploads = ()


class RoomPin(Request, kw_only=True):
    seat: str
    pinned: bool = True


class FileRequest(Request, kw_only=True):
    anew: Annotated[bool, about("Rebuild it from the log.")] = False
