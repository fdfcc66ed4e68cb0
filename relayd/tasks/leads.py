"""This module tells a task's leads, who added it or spawned its worker, what has become of it.

The node that makes a move mails them in the same transaction, and marks the move with `tells`. A
move without the mark is from a node of format 1, or is one that any node may make. Each lead's own
node tells of those. So for each move and lead, exactly one node speaks.
"""

from collections.abc import Callable, Iterator

from relayd.common.names import short_id
from relayd.common.text import one_line
from relayd.mail.events import MessageRetracted
from relayd.mail.system_mail import send_system_mail
from relayd.seats.directory import Seat, Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.history import binding_history
from relayd.seats.manage import RELAYD
from relayd.store.node import Node
from relayd.tasks.fold import TaskStep
from relayd.tasks.history import TaskHistory
from relayd.tasks.model import Move
from relayd.tasks.remote_spawns import has_spawned, spawner_of
from relayd.tasks.tables import decode_step, load_step, load_task
from relayd.tasks.views import author
from relayd.tasks.work import latest_work
from relayd.teams.directory import team_by_id

TOLD_MOVES: dict[Move | None, str] = {
    "done": "is done",
    "handover": "was handed over",
    "block": "is blocked",
    "abandon": "was abandoned",
}
_CURSOR = "leads_told_after"  # a setting: the position of the last step looked at
_ADDER, _SPAWNER = "added it", "spawned its worker"
_BATCH = 100
_LATEST = 50  # of a task's steps, or of a seat's agents, that are searched
_MAX_QUOTE = 1000


def leads_of(seats: Seats, task: bytes, *work: TaskStep) -> dict[str, Seat]:
    """By their role. The author of the first of these steps is left out, since it knows."""

    def now_at(name: str, node: bytes) -> Seat | None:
        return seats.get(name, seats.current_node(name, node))

    spawner = next(filter(None, (step.change.spawner for step in reversed(work))), None)
    name, key = load_step(seats.team.node, task).seat
    found = {_ADDER: _person_of(seats, key) if name == RELAYD else now_at(name, key)}
    if spawner and (seat := now_at(*spawner)) != found[_ADDER]:
        found[_SPAWNER] = seat
    mover = now_at(*work[0].seat)
    return {role: s for role, s in found.items() if s and s != mover and seats.is_open(s)}


def _person_of(seats: Seats, node: bytes) -> Seat | None:
    """A script with no seat adds a task for the person whose account it runs in."""
    people = seats.open_where("name GLOB ?2 AND node = ?3", f"*{PERSON_SUFFIX}", node)
    return people[0] if people else None


def tell_leads(
    seats: Seats, task: bytes, leads: dict[str, Seat], news: str, details: list[str], key: str
) -> None:
    short, title = short_id(task), load_task(seats.team.node, task).fields.title
    subject = f"The task {short} {news}: {one_line(title or '')}"
    for role, seat in leads.items():
        why = f"You are told because you {role}. `relayd task show {short}` has the rest."
        body = "\n".join([subject, "", *details, "", why, ""])
        send_system_mail(seats.team, seat, subject, body, f"lead {key} {role}")


def tell_of_move(seats: Seats, task: bytes, step: TaskStep) -> None:
    node, change = seats.team.node, step.change
    query = "SELECT step FROM task_steps WHERE id = ?"
    claims = [decode_step(packed) for packed in node.db.column(query, change.claim)]
    leads = leads_of(seats, task, step, *claims)
    if not change.tells:
        adder = leads.get(_ADDER)
        leads = leads if load_step(node, task).node == node.me else {}
        is_old_worker = claims and not claims[0].change.tells
        name = spawner_of(node, seats.team.id, claims[0]) if is_old_worker else None
        if name and (seat := seats.get(name, node.me)) and seat != adder:
            leads[_SPAWNER] = seat
    if not leads:
        return
    who = author(seats, step)
    if change.move == "abandon":
        ending = _ending(seats, claims[0]) if claims else ""
        ended = f"The agent of {who} ended while holding it{ending}."
        details = [_quote(change.note) or ended, "It is ready for another to claim."]
    else:
        details = [f"By: {who}"]
        details += [f"Note: {_quote(change.text)}"] if change.text else []
    if names := ", ".join(each.name for each in change.attachments):
        details += [f"Attached: {_quote(names)}"]
    if change.handover:
        details += [f"State: {_quote(change.handover.state)}"]
        details += [f"Next: {_quote(change.handover.next_action)}"]
    if (work := latest_work(node, task)) and work.record.occasion != "base" and work.record.bundle:
        details += [f"`relayd task fetch {short_id(task)}` brings its commits into your clone."]
    tell_leads(seats, task, leads, TOLD_MOVES[change.move], details, news_key(step))


def news_key(step: TaskStep) -> str:
    """Several nodes may abandon one claim, and that is one piece of news."""
    change = step.change
    return (change.claim if change.move == "abandon" and change.claim else step.id).hex()


def retract_lost_news(seats: Seats, history: TaskHistory) -> None:
    """Take back what this node said of moves that have since lost to a rival."""
    node, moves = seats.team.node, [s for s in history.steps if s.change.move in TOLD_MOVES]
    standing = {news_key(step) for step in moves if history.counts(step)}
    for key in sorted({news_key(step) for step in moves} - standing):
        for message in node.db.column(
            "SELECT id FROM messages INDEXED BY messages_by_key CROSS JOIN events USING (pos)"
            " WHERE send_key BETWEEN ?1 AND ?1 || '~' AND sender = ? AND node = ?"
            " AND NOT retracted",
            *(f"lead {key} ", RELAYD, node.me),
        ):
            node.record(seats.team.id, MessageRetracted(message))


def _quote(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _MAX_QUOTE else line[:_MAX_QUOTE] + "…"


def _ending(seats: Seats, claim: TaskStep) -> str:
    """Only an agent's own node knows how it ended."""
    if claim.node == seats.team.node.me:
        for agent in binding_history(seats.team, claim.change.by, _LATEST):
            is_known = agent.signal or agent.exit_status is not None
            if agent.generation == claim.change.generation and is_known:
                return f" ({agent.outcome})"
    return ""


def report_unmarked_moves(node: Node) -> Iterator[Callable[[Node], None]]:
    count, _, untold = _next_moves(node)
    if untold or count == _BATCH:  # the cursor alone is not worth a write for each step
        yield _tell_of_next_moves


def _next_moves(node: Node) -> tuple[int, int, list[tuple[bytes, bytes, TaskStep]]]:
    """How many steps were looked at, the position of the last, and those to tell of."""
    last, untold = node.setting(_CURSOR, int, 0), []
    query = "SELECT pos, team, task, step FROM task_steps WHERE pos > ? ORDER BY pos LIMIT ?"
    rows = node.db.rows(query, last, _BATCH)
    for _, team, task, packed in rows:
        step = decode_step(packed)
        is_news = step.change.move in TOLD_MOVES and not (step.change.tells or step.change.restates)
        if is_news and (load_step(node, task).node == node.me or has_spawned(node, team, step)):
            untold.append((team, task, step))
    return len(rows), rows[-1][0] if rows else last, untold


def _tell_of_next_moves(node: Node) -> None:
    with node.transaction():
        _, last, untold = _next_moves(node)
        for team, task, step in untold:
            if TaskHistory(node, task, _LATEST).counts(step):
                tell_of_move(Seats(team_by_id(node, team)), task, step)
        node.set_setting(_CURSOR, last)
