"""What an agent that starts in a seat is told of its work."""

from relayd.names import short_id
from relayd.seats.caller import Actor
from relayd.tasks.claims import abandon_ended, audiences, claimable
from relayd.tasks.rendering import PEERS_WORDS, quoted
from relayd.tasks.views import describe
from relayd.text import one_line

_EXCERPT = 300  # characters


def _own_tasks(actor: Actor) -> list[tuple[bytes, str]]:
    """Those held, then those left, then those assigned; each with its words."""
    node, team, meant = actor.node, actor.team.id, audiences(actor.seat)
    rows = [
        row
        for key in actor.seats.feeding(actor.seat)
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
    for _, _, task in claimable(node, team, meant[0], 2):
        found.setdefault(task, "You are assigned the task")
    return list(found.items())


def _excerpt(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _EXCERPT else f"{line[:_EXCERPT]}…"


def task_brief(actor: Actor) -> list[str]:
    abandon_ended(actor.node)
    if not (own := _own_tasks(actor)):
        return []
    task_id, words = own[0]
    task = describe(actor.seats, task_id)
    how = "task_show has the rest" if task.owner else "task_claim takes it, and shows the rest"
    lines = [f"{words} {short_id(task_id)} ({task.state}); {how}. {PEERS_WORDS}"]
    lines += quoted(_excerpt(task.title))
    if task.handover and (record := task.handover.handover):
        lines.append(f"Its latest handover, from {task.handover.by}:")
        lines += quoted(f"State: {_excerpt(record.state)}\nNext: {_excerpt(record.next_action)}")
    if (last := next((h for h in reversed(task.history) if h.note or h.handover), None)) and (
        last.note
    ):
        lines += [f"Its latest note, from {last.by}:", *quoted(_excerpt(last.note))]
    return lines + ["You have others too; task_list shows them."] * (len(own) > 1)
