"""This module keeps each answer within a size.

A harness cuts a longer one short, and would not tell us.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from relayd.common.names import SHORT_ID
from relayd.mail import inbox
from relayd.mail.messages import Message
from relayd.mail.rendering import for_agent
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_api.mcp.page_size import PageSize
from relayd_api.mcp.results import ToolResult

_RECIPIENTS_SHOWN = 20
_SHORTEST_PART = 200


class MessagePage(NamedTuple):
    parts: list[str]  # one for each message
    finished: list[str]  # the ids of those whose end is on this page
    with_files: list[str]  # the ids of those that start on this page, and have attachments


def take_page(texts: Iterable[str], room: PageSize) -> list[str]:
    """As many of the first as make one page, and at least one."""
    taken: list[str] = []
    for text in texts:
        if taken and not room.holds(text):
            break
        room = room.after(text)
        taken.append(text)
    return taken


def page_of(messages: Iterable[Message], room: PageSize, offset: int = 0) -> MessagePage:
    """Whole messages, unless the first alone is too long. `offset` is into the first's body."""
    page = MessagePage([], [], [])
    for message in messages:
        start = 0 if page.parts else offset
        end = min(len(message.body), start + room.bytes)
        while not room.holds(text := _part(message, start, end)) and not page.parts:
            if end - start <= _SHORTEST_PART:  # its header fills the page
                break
            end = start + (end - start) * 7 // 8
            end = message.body.rfind("\n", (start + end) // 2, end) + 1 or end
        if page.parts and (not room.holds(text) or end < len(message.body)):
            break
        room = room.after(f"{text}\n")
        page.parts.append(text)
        if message.attachments and not (start or message.stale):
            page.with_files.append(message.id)
        if end < len(message.body):
            break
        page.finished.append(message.id)
    return page


def _part(message: Message, start: int, end: int) -> str:
    to = message.to
    if len(to) > _RECIPIENTS_SHOWN:
        to = [*to[:_RECIPIENTS_SHOWN], f"and {len(to) - _RECIPIENTS_SHOWN} more"]
    text = for_agent(replace(message, to=to, body=message.body[start:end]))
    if left := len(message.body) - end:
        text += (
            f"\n{left:,} more characters of this message remain. Call `read` with "
            f'ids=["{message.id[:SHORT_ID]}"] and offset={end}, or `ack` it to skip them.'
        )
    return text


def result_marking_read(actor: Actor, page: MessagePage, *remarks: str) -> ToolResult:
    """The page's finished messages become `read`, but only once the answer is written out."""
    if actor.helper:
        return ToolResult("\n\n".join([*page.parts, inbox.LEFT_UNREAD]), None, page.with_files)
    team, seat = actor.team.id, actor.seat

    def mark(node: Node) -> None:
        inbox.mark_read(Actor(Seats(team_by_id(node, team)), seat), page.finished)

    return ToolResult("\n\n".join(filter(None, [*page.parts, *remarks])), mark, page.with_files)
