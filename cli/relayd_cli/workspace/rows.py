"""This module decides what the lists show.

Every text is built as a rich Text and escaped, so none is markup.
"""

from datetime import date, datetime
from typing import NamedTuple

from msgspec.structs import replace
from rich.text import Text

from relayd.attention.model import AttentionItem
from relayd.common.names import SHORT_ID
from relayd.common.text import escape_controls, escape_invisible, one_line, pluralize
from relayd.common.times import format_since
from relayd.control.approvals import Approval
from relayd.mail.messages import Message, MessageHeader
from relayd.seats.history import BindingSummary
from relayd.status.model import LinkStatus, NodeStatus, Problem, SeatStatus
from relayd.tasks.views import Detail, Happening

_MAX_CELL, _MAX_LAST_CELL, _MAX_BODY = 22, 200, 20_000
_COLOURS = {
    **dict.fromkeys(("idle", "running", "linked", "this node", "active"), "green"),
    **dict.fromkeys(("thinking", "ready", "handed over"), "cyan"),
    **dict.fromkeys(("waiting", "limited", "blocked", "unreachable"), "yellow"),
    **dict.fromkeys(("approval", "prompt", "stalled", "paused", "mail", "new"), "yellow"),
    **dict.fromkeys(("broken", "problem", "died"), "red"),
}


class BoardRow(NamedTuple):
    key: str
    cells: list[Text]
    title: str
    detail: Text
    subject: SeatStatus | Detail | Approval | MessageHeader | None = None  # what the keys act on


def _cells(*values: object, state: int = -1) -> list[Text]:
    cells = [Text(one_line(str(value)) if value else "") for value in values]
    for cell in cells:
        cell.truncate(_MAX_LAST_CELL if cell is cells[-1] else _MAX_CELL, overflow="ellipsis")
    if state >= 0:
        cells[state].stylize(_COLOURS.get(cells[state].plain, "dim"))
    return cells


def _detail_text(body: str = "", **facts: object) -> Text:
    shown = {name.replace("_", " "): value for name, value in facts.items() if value}
    text, width = Text(), max(map(len, shown), default=0) + 2
    for name, value in shown.items():
        lines = map(str, value) if isinstance(value, list | tuple) else [str(value)]
        text.append(name.capitalize().ljust(width), "dim")
        text.append(escape_controls("\n".join(lines)).replace("\n", "\n" + " " * width) + "\n")
    return text.append("\n" + escape_controls(body)) if body else text


def format_time(moment: str | None) -> str:
    if moment is None:
        return ""
    local = datetime.fromisoformat(moment).astimezone()
    return local.strftime("%H:%M:%S" if local.date() == date.today() else "%b %d %H:%M")


def seat_row(seat: SeatStatus) -> BoardRow:
    state = seat.last_state or seat.state
    shown = (
        "person"
        if seat.person
        else "unreachable"
        if not seat.reachable
        else seat.presence or "running"
        if state == "here"
        else state.replace("not_here", "unknown")
    )
    tags = " ".join(f"@{tag}" for tag in seat.tags)
    cells = _cells(seat.name, seat.node, shown, seat.harness, seat.unread, tags, state=2)
    detail = _detail_text(state=seat.reason, stall=seat.stall, route=seat.route, fix=seat.fix)
    return BoardRow(seat.name, cells, seat.name, detail, seat)


def node_row(node: NodeStatus, link: LinkStatus | None) -> BoardRow:
    contact = "this node" if node.this_node else "linked" if node.reachable else "unreachable"
    carrier = node.path or (link and (link.carrier or "it dials us"))
    detail = _detail_text(
        key=node.key[:32],
        version=node.version,
        last_heard=not node.reachable and (format_time(node.last_seen) or "never"),
        behind=node.lag and pluralize(node.lag, "event"),
        in_transit=node.in_transit and pluralize(node.in_transit, "message"),
        link=link and link.state,
        error=link and link.error,
        next_step=link and link.next_step,
    )
    return BoardRow(
        node.key, _cells(node.name, node.role, contact, carrier, state=2), node.name, detail
    )


def problem_row(problem: Problem) -> BoardRow:
    cells = _cells("!", "", "problem", problem.what, state=2)
    return BoardRow(
        problem.what, cells, "Problem", _detail_text(what=problem.what, fix=problem.fix)
    )


def attention_row(item: AttentionItem) -> BoardRow:
    away = f"{item.node} is out of contact, so this may be settled." if item.stale else ""
    detail = _detail_text(what=item.text, next_step=item.next_step, note=away, id=item.id)
    cells = _cells(format_since(item.since), item.kind, item.text, state=1)
    return BoardRow(item.id, cells, item.kind.capitalize(), detail)


def mail_row(message: Message, *, is_unread: bool) -> BoardRow:
    to, body = ", ".join(message.to), message.body[:_MAX_BODY]
    if body != message.body:
        body += "\n\n[Cut short here. Press Enter for all of it.]"
    sender = f"{message.sender}, {'a person' if message.person else 'an agent'} on {message.node}"
    note = message.stale or (message.after_removal and "sent after its node was removed")
    detail = _detail_text(body, sender=sender, to=to, subject=one_line(message.subject), note=note)
    subject = message.subject or body[:_MAX_LAST_CELL]
    cells = _cells(
        "new" * is_unread, format_time(message.sent_at), message.sender, to, subject, state=0
    )
    header = replace(message, body="")  # The rows are kept, and a body may be large.
    return BoardRow(message.id, cells, f"Message {message.id[:SHORT_ID]}", detail, header)


def task_row(task: Detail) -> BoardRow:
    owner = task.owner and task.owner + " (provisional)" * task.provisional
    detail = _detail_text(
        task.description,
        title=one_line(task.title),
        why=task.reason,
        held_by=owner,
        meant_for=task.assignee or (task.tag and f"@{task.tag}"),
        scope=task.scope,
        acceptance=task.acceptance,
        history=[
            one_line(f"{format_time(step.at)} {step.by}: {step.what} {step.note}")
            for step in task.history[-20:]
        ],
    )
    state = task.state.replace("_", " ")
    cells = _cells(task.id[:8], f"P{task.priority}", state, task.owner, task.title, state=2)
    return BoardRow(task.id, cells, f"Task {task.id[:SHORT_ID]}", detail, task)


def handover_row(task: Detail, step: Happening) -> BoardRow:
    record = step.handover
    assert record
    detail = _detail_text(
        task=one_line(task.title),
        state=record.state,
        next_action=record.next_action,
        files=record.files,
        decisions=record.decisions,
        questions=record.questions,
        verified=record.verified,
        branch=record.branch,
        commit=record.commit,
    )
    cells = _cells(format_time(step.at), step.by, task.title, record.next_action[:_MAX_LAST_CELL])
    return BoardRow(f"{step.at} {task.id}", cells, f"Handover by {step.by}", detail, task)


def approval_row(held: Approval) -> BoardRow:
    cut = "" if held.is_whole else " (not all of it, so it can only be denied from here)"
    asked = f"{held.headline} of {held.team} on {held.node}{cut}:\n\n"
    text = escape_invisible(held.text)
    detail = Text.assemble((escape_invisible(asked), "bold"), text)
    until = held.expires_at and format_time(held.expires_at)
    cells = _cells(until, held.sender, held.op, f"{held.seat}@{held.node}", text)
    return BoardRow(held.id, cells, f"Request {held.id}", detail, held)


def history_row(stay: BindingSummary) -> BoardRow:
    times = format_time(stay.started_at), format_time(stay.ended_at)
    cells = _cells(stay.seat, stay.harness, *times, stay.outcome, state=4)
    detail = _detail_text(outcome=stay.outcome, process=stay.pid, folder=stay.folder)
    return BoardRow(str(stay.generation), cells, stay.seat, detail)
