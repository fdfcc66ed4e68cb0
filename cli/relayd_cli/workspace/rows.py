"""What the lists show. Every text is built as a rich Text and made inert, so none is markup."""

from datetime import date, datetime
from typing import NamedTuple

from rich.text import Text

from relayd.control.approvals import Approval
from relayd.mail.messages import Message
from relayd.names import SHORT_ID
from relayd.seats.history import Stay
from relayd.status.model import LinkStatus, NodeStatus, Problem, SeatStatus
from relayd.tasks.views import Detail, Happening
from relayd.text import counted, inert, one_line, visible

_CELL, _LAST_CELL, _BODY = 22, 200, 20_000
_COLOURS = {
    **dict.fromkeys(("idle", "running", "linked", "this node", "active"), "green"),
    **dict.fromkeys(("thinking", "ready", "handed over"), "cyan"),
    **dict.fromkeys(("waiting", "blocked", "unreachable"), "yellow"),
    **dict.fromkeys(("broken", "problem"), "red"),
}


class Row(NamedTuple):
    key: str
    cells: list[Text]
    title: str
    detail: Text
    subject: SeatStatus | Detail | Approval | None = None  # what the keys act on


def _cells(*values: object, state: int = -1) -> list[Text]:
    cells = [Text(one_line(str(value)) if value else "") for value in values]
    for cell in cells:
        cell.truncate(_LAST_CELL if cell is cells[-1] else _CELL, overflow="ellipsis")
    if state >= 0:
        cells[state].stylize(_COLOURS.get(cells[state].plain, "dim"))
    return cells


def _facts(body: str = "", **facts: object) -> Text:
    shown = {name.replace("_", " "): value for name, value in facts.items() if value}
    text, width = Text(), max(map(len, shown), default=0) + 2
    for name, value in shown.items():
        lines = map(str, value) if isinstance(value, list | tuple) else [str(value)]
        text.append(name.capitalize().ljust(width), "dim")
        text.append(inert("\n".join(lines)).replace("\n", "\n" + " " * width) + "\n")
    return text.append("\n" + inert(body)) if body else text


def clock(moment: str | None) -> str:
    if moment is None:
        return ""
    local = datetime.fromisoformat(moment).astimezone()
    return local.strftime("%H:%M:%S" if local.date() == date.today() else "%b %d %H:%M")


def seat_row(seat: SeatStatus) -> Row:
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
    detail = _facts(state=seat.reason, route=seat.route, fix=seat.fix)
    return Row(seat.name, cells, seat.name, detail, seat)


def node_row(node: NodeStatus, link: LinkStatus | None) -> Row:
    contact = "this node" if node.this_node else "linked" if node.reachable else "unreachable"
    carrier = f"through {node.via}" if node.via else link and (link.carrier or "it dials us")
    detail = _facts(
        key=node.key[:32],
        version=node.version,
        last_heard=not node.reachable and (clock(node.last_seen) or "never"),
        behind=node.lag and counted(node.lag, "event"),
        in_transit=node.in_transit and counted(node.in_transit, "message"),
        link=link and link.state,
        error=link and link.error,
        next_step=link and link.next_step,
    )
    return Row(node.key, _cells(node.name, node.role, contact, carrier, state=2), node.name, detail)


def problem_row(problem: Problem) -> Row:
    cells = _cells("!", "", "problem", problem.what, state=2)
    return Row(problem.what, cells, "Problem", _facts(what=problem.what, fix=problem.fix))


def mail_row(message: Message) -> Row:
    to, body = ", ".join(message.to), message.body[:_BODY]
    if body != message.body:
        body += f"\n\n[Cut short here. All of it: relayd thread {message.id[:SHORT_ID]}]"
    sender = f"{message.sender}, {'a person' if message.person else 'an agent'} on {message.node}"
    note = message.stale or (message.after_removal and "sent after its node was removed")
    detail = _facts(body, sender=sender, to=to, subject=one_line(message.subject), note=note)
    cells = _cells(clock(message.sent_at), message.sender, to, message.subject or body[:_LAST_CELL])
    return Row(message.id, cells, f"Message {message.id[:SHORT_ID]}", detail)


def task_row(task: Detail) -> Row:
    owner = task.owner and task.owner + " (provisional)" * task.provisional
    detail = _facts(
        task.description,
        title=one_line(task.title),
        why=task.reason,
        held_by=owner,
        meant_for=task.assignee or (task.tag and f"@{task.tag}"),
        scope=task.scope,
        acceptance=task.acceptance,
        history=[
            one_line(f"{clock(step.at)} {step.by}: {step.what} {step.note}")
            for step in task.history[-20:]
        ],
    )
    state = task.state.replace("_", " ")
    cells = _cells(task.id[:8], f"P{task.priority}", state, task.owner, task.title, state=2)
    return Row(task.id, cells, f"Task {task.id[:SHORT_ID]}", detail, task)


def handover_row(task: Detail, step: Happening) -> Row:
    record = step.handover
    assert record
    detail = _facts(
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
    cells = _cells(clock(step.at), step.by, task.title, record.next_action[:_LAST_CELL])
    return Row(f"{step.at} {task.id}", cells, f"Handover by {step.by}", detail, task)


def approval_row(held: Approval) -> Row:
    asked = f"{held.sender} asks to {held.op} {held.target} of {held.team}:\n\n"
    detail = Text.assemble((visible(asked), "bold"), visible(held.text))
    cells = _cells(clock(held.expires_at), held.sender, held.op, held.target, visible(held.text))
    return Row(held.id, cells, f"Request {held.id}", detail, held)


def stay_row(stay: Stay) -> Row:
    times = clock(stay.started_at), clock(stay.ended_at)
    cells = _cells(stay.seat, stay.harness, *times, stay.outcome, state=4)
    detail = _facts(outcome=stay.outcome, process=stay.pid, folder=stay.folder)
    return Row(str(stay.generation), cells, stay.seat, detail)
