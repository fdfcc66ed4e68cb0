"""The daemon's duties towards tasks: freeing them, and telling seats what concerns them."""

from collections.abc import Callable, Iterator
from functools import partial

from relayd.mail.inbox import counts
from relayd.mail.notes import tell, was_told
from relayd.names import short_id
from relayd.node import Node
from relayd.seats.directory import Seat, Seats
from relayd.tasks.claims import abandon_ended, audiences, claimable, ended_claims
from relayd.tasks.events import load_task
from relayd.tasks.views import author
from relayd.teams.directory import all_teams, team_by_id
from relayd.wake.health import Word, read_words
from relayd_sync.report import reachable_nodes

Write = Callable[[Node], None]
_LOOKED_AT = 20  # of each audience's ready tasks; the rest are told of as these are claimed


def _telling(seats: Seats, seat: Seat, subject: str, body: str, key: str) -> Write:
    def write(node: Node, team: bytes) -> None:
        tell(team_by_id(node, team), seat, subject, body, key)

    return partial(write, team=seats.team.id)


def free_tasks(node: Node) -> Iterator[Write]:
    if any(ended_claims(node)):
        yield abandon_ended


def tell_of_losses(node: Node) -> Iterator[Write]:
    for team, task_id, step, what in node.db.rows(
        "SELECT team, task, step, what FROM task_losses WHERE node = ?1 UNION"
        " SELECT team, task, step, 'dependency' FROM task_edges WHERE node = ?1 AND NOT counts",
        node.me,
    ):
        key = f"task {step.hex()} {what}"
        if was_told(node, key) or node.me not in team_by_id(node, team).members:
            continue
        seats, task = Seats(team_by_id(node, team)), load_task(node, task_id)
        rivals = [loss.to for loss in task.losses if (loss.step.id, loss.what) == (step, what)]
        why = "with another that was added meanwhile, it would make a cycle"
        if rivals:
            why = f"the {rivals[0].change.move or 'edit'} by {author(seats, rivals[0])} does"
        name = next(each.change.by for each in task.steps if each.id == step)
        by_heir = any(  # the seat itself went on with it, after a takeover
            (rival.change.by, rival.node) == (name, seats.current_node(name, node.me))
            and rival.node != node.me
            for rival in rivals
        )
        if (seat := seats.get(name, node.me)) and not by_heir:
            subject = f"Your {what} on the task {short_id(task_id)} does not stand"
            body = f"{subject}: {why}. Your notes are kept, and `relayd task show` has them.\n"
            yield _telling(seats, seat, subject, body, key)


def announce_ready(node: Node) -> Iterator[Write]:
    """An assignee is always told. Of a tag's holders, one that is idle and has nothing to do."""
    words = None
    for team in all_teams(node):
        query = (
            "SELECT 1 FROM tasks INDEXED BY tasks_to_claim WHERE team = ? AND audience > ''"
            " AND state IN ('ready', 'handed_over') AND waiting_on = 0 LIMIT 1"
        )
        if not node.db.value(query, team.id) or node.me not in team.members:
            continue
        words = read_words(node.home) if words is None else words
        yield from _announce(Seats(team), words.get(team.id, {}))


def _announce(seats: Seats, words: dict[bytes, Word]) -> Iterator[Write]:
    node, team = seats.team.node, seats.team.id
    ours = [
        seat
        for seat in seats.open
        if seat.node == node.me and (seat.is_person or seats.holds_name(seat))
    ]
    free = _free_seats(seats, words)
    for audience in sorted({each for seat in ours for each in audiences(seat)}):
        for _, _, task_id in claimable(node, team, audience, _LOOKED_AT):
            task = load_task(node, task_id)
            assert task.moved
            key = f"ready {task.moved.id.hex()} {audience}"
            if node.db.value(
                "SELECT 1 FROM messages WHERE send_key = ? AND sender = 'relayd'", key
            ):
                continue
            # Every node orders the same seats alike, so as a rule only one of them speaks.
            candidates = [
                seat
                for seat in (free if audience[0] == "@" else ours)
                if audience in audiences(seat)
            ]
            let_go = (
                (task.moved.change.by, task.moved.node)
                if task.moved.change.move in ("handover", "release")
                else None
            )
            seat = next((each for each in candidates if (each.name, each.node) != let_go), None)
            if seat is None:
                continue
            free = [each for each in free if each != seat]
            if seat.node == node.me:
                subject = f"The task {short_id(task_id)} is ready for {audience}"
                how = f"`relayd task claim {short_id(task_id)}`, or the tool task_claim"
                yield _telling(seats, seat, subject, f"{subject}. Take it with {how}.\n", key)


def _free_seats(seats: Seats, words: dict[bytes, Word]) -> list[Seat]:
    node = seats.team.node
    reachable = {node.me, *reachable_nodes(node.home.link_report, seats.team.id)}
    query = (
        "SELECT seat, node FROM tasks INDEXED BY tasks_by_holder"
        " WHERE team = ? AND node IS NOT NULL AND claim IS NOT NULL"
    )
    busy = set(node.db.rows(query, seats.team.id))

    def is_free(seat: Seat) -> bool:
        health = words[seat.node].seats.get(seat.name) if seat.node in words else None
        idle = health is not None and health.state == "here" and health.presence == "idle"
        return idle and (seat.name, seat.node) not in busy and not counts(seats, seat).unnoticed

    holders = (seats.holders[name] for name in sorted(seats.holders))
    return [seat for seat in holders if seat.node in reachable and is_free(seat)]
