"""This module defines a logged-in request as pages see it.

The browser acts as this node's person.
"""

import asyncio
import re
from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import Request

from relayd.daemon.runtime import Runtime
from relayd.seats.caller import Actor, Caller, identify
from relayd.store.node import Node
from relayd.teams.directory import Team, find_team
from relayd_api.web.site import Site
from relayd_auth.errors import BadInput
from relayd_sync.storage.async_store import AsyncStore

T = TypeVar("T")

_BLANK = re.compile(r"[\s\u200b-\u200d\u2060\ufeff]*")
PERSON = Caller(has_terminal=True)  # only a person gets a link


class PageRequest:
    def __init__(self, request: Request, content: bytes = b"", *, is_live: bool = False) -> None:
        self.request = request
        self.site: Site = request.app.state.site
        self.runtime: Runtime = self.site.runtime
        self.store: AsyncStore[Node] = self.runtime.store
        self.path: dict[str, str] = request.path_params
        self.is_live = is_live  # only the fragments will be used
        # The id of the last event that the tab took, or else the `resume` that its page gave.
        self.resume = request.query_params.get("resume", "")
        self.remarks: asyncio.Queue[str] = asyncio.Queue()
        self._content = content

    def query(self, kind: type[T]) -> T:
        given = self.request.query_params.items()
        return _convert({name: text for name, text in given if text and name != "resume"}, kind)

    def form(self, kind: type[T]) -> T:
        """A blank field is left out, so it takes its default."""
        fields = parse_qsl(self._content.decode(errors="replace"))
        given = {k: text.replace("\r\n", "\n") for k, text in fields if not _BLANK.fullmatch(text)}
        # Each line of `attach` is an upload's id, and then its name.
        uploads = re.findall(r"^\S+", given.pop("attach", ""), re.MULTILINE)
        return _convert(given | {"attach": uploads} if uploads else given, kind)

    def remark(self, text: str) -> None:
        """Tell the person something while an action is still under way."""
        self.remarks.put_nowait(text)

    def caller(self, team: str | None = None) -> Caller:
        """The person, in this team or else the path's, if it names one."""
        team = team or self.path.get("team")
        return msgspec.structs.replace(PERSON, team=team, team_is_fixed=team is not None)

    def team(self, node: Node) -> Team:
        return find_team(node, self.path["team"])

    def actor(self, node: Node, team: str | None = None) -> Actor:
        """The person, in this team or the path's. Their seat is made on first use."""
        return identify(node, self.caller(team))


def _convert(fields: Mapping[str, object], kind: type[T]) -> T:
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"That is not valid: {error}.", "Correct it, and try again.") from None
