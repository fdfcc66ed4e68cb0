"""Answers of a bounded size. A harness cuts a longer one short, and would not tell us."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from relayd.mail import inbox
from relayd.mail.messages import Message
from relayd.mail.rendering import for_agent
from relayd.names import SHORT_ID
from relayd.node import Node
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.teams.directory import team_by_id
from relayd_api.mcp.calls import Answer

PAGE_BYTES = 24_000
_RECIPIENTS_SHOWN = 20


class Page(NamedTuple):
    parts: list[str]  # one for each message
    finished: list[str]  # the ids of those whose end is on this page


def fitting(texts: Iterable[str]) -> list[str]:
    """As many of the first as make one page."""
    taken, room = [], PAGE_BYTES
    for text in texts:
        if (room := room - len(text.encode()) - 1) < 0:
            break
        taken.append(text)
    return taken


def page_of(messages: Iterable[Message], offset: int = 0) -> Page:
    """Whole messages, unless the first alone is too long. `offset` is into the first's body."""
    page, room = Page([], []), PAGE_BYTES
    for message in messages:
        start = 0 if page.parts else offset
        end = min(len(message.body), start + PAGE_BYTES)
        while len((text := _part(message, start, end)).encode()) > room and not page.parts:
            end = start + (end - start) * 7 // 8
        room -= len(text.encode()) + 2
        if page.parts and (room < 0 or end < len(message.body)):
            break
        page.parts.append(text)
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


def hand_over(actor: Actor, page: Page, *remarks: str) -> Answer:
    """The page's finished messages become `read`, but only once the answer is written out."""
    team, seat = actor.team.id, actor.seat

    def mark(node: Node) -> None:
        inbox.mark_read(Actor(Seats(team_by_id(node, team)), seat), page.finished)

    return Answer("\n\n".join(filter(None, [*page.parts, *remarks])), mark)
