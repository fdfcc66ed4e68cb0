"""This module writes what an agent that starts in a seat is told of its work."""

from relayd.common.names import short_id
from relayd.common.text import one_line
from relayd.seats.caller import Actor
from relayd.tasks.abandoned import release_abandoned
from relayd.tasks.audiences import own_audiences, seat_audiences
from relayd.tasks.claims import claimable
from relayd.tasks.render import PEER_TEXT_WARNING, quoted
from relayd.tasks.views import describe

_EXCERPT = 300  # characters
_HISTORY_STEPS = 200  # how far back a note is looked for


def _own_tasks(actor: Actor) -> list[tuple[bytes, str]]:
    """Those held, then those left, then those assigned; each with its words."""
    node, team, meant = actor.node, actor.team.id, seat_audiences(actor.seats, actor.seat)
    rows = [
        row
        for key in actor.seats.source_nodes(actor.seat)
        for row in node.db.rows(
            "SELECT claim IS NULL, priority, hlc, id, audience FROM tasks INDEXED BY"
            " tasks_by_holder WHERE team = ? AND node = ? AND seat = ?",
            *(team, key, actor.seat.name),
        )
    ]
    found = {
        task: "Your seat's last agent left the task" if left else "You hold the task"
        for left, _, _, task, audience in sorted(rows)
        if not left or audience in ("", *meant)
    }
    for audience in own_audiences(actor.seats, actor.seat):
        for _, _, task in claimable(node, team, audience, 2):
            found.setdefault(task, "You are assigned the task")
    return list(found.items())


def _excerpt(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _EXCERPT else f"{line[:_EXCERPT]}…"


def task_brief(actor: Actor) -> list[str]:
    release_abandoned(actor.node)
    if not (own := _own_tasks(actor)):
        return []
    task_id, words = own[0]
    task = describe(actor.seats, task_id, _HISTORY_STEPS)
    how = "task_show has the rest" if task.owner else "task_claim takes it, and shows the rest"
    lines = [f"{words} {short_id(task_id)} ({task.state}); {how}. {PEER_TEXT_WARNING}"]
    lines += quoted(_excerpt(task.title))
    if task.handover and (record := task.handover.handover):
        lines.append(f"Its latest handover, from {task.handover.by}:")
        lines += quoted(f"State: {_excerpt(record.state)}\nNext: {_excerpt(record.next_action)}")
    if (last := next((h for h in reversed(task.history) if h.note or h.handover), None)) and (
        last.note
    ):
        lines += [f"Its latest note, from {last.by}:", *quoted(_excerpt(last.note))]
    if any(step.attachments for step in (*task.history, *filter(None, [task.handover]))):
        lines.append("It has attached files; file_get takes the task's id.")
    return lines + ["You have others too; task_list shows them."] * (len(own) > 1)
