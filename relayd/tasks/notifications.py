"""This module holds the daemon's duties towards tasks: freeing them, and telling seats what
concerns them.
"""

from collections.abc import Callable, Iterator
from functools import partial

from relayd.common.names import short_id
from relayd.mail.inbox import counts
from relayd.mail.system_mail import send_system_mail, was_sent
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat, Seats
from relayd.seats.health import HealthReport, read_health_reports
from relayd.store.node import Node
from relayd.tasks import abandoned
from relayd.tasks.audiences import audience_label, seat_audiences, seats_named_in
from relayd.tasks.claims import claimable
from relayd.tasks.format1_compat import reassure_winner, restate
from relayd.tasks.history import LostChange, TaskHistory
from relayd.tasks.leads import retract_lost_news
from relayd.tasks.tables import distinct, load_step, load_task
from relayd.tasks.updates import record_change
from relayd.tasks.views import author
from relayd.teams.directory import all_teams, team_by_id
from relayd_sync.links.report import reachable_nodes

Write = Callable[[Node], None]
_READY_BATCH = 20  # of each audience's ready tasks; the rest are told of as these are claimed
_REVIEWED = "tasks_reviewed"  # a setting: the last step looked at, and the count of roster acts
_REVIEW_BATCH = 500
_READY = (
    "tasks INDEXED BY tasks_to_claim WHERE team = ?"
    " AND state IN ('ready', 'handed_over') AND waiting_on = 0"
)


def _notification(seats: Seats, seat: Seat, subject: str, body: str, key: str) -> Write:
    def write(node: Node, team: bytes) -> None:
        send_system_mail(team_by_id(node, team), seat, subject, body, key)

    return partial(write, team=seats.team.id)


def release_tasks(node: Node) -> Iterator[Write]:
    if any(abandoned.pending_releases(node)):
        yield abandoned.release_abandoned


def report_lost_changes(node: Node) -> Iterator[Write]:
    if _unreviewed(node)[0]:
        yield _review
    for team, task, step_id in node.db.rows(
        "SELECT team, task, step FROM task_edges INDEXED BY task_edges_dropped WHERE NOT counts"
    ):
        step, key = load_step(node, step_id), f"task {step_id.hex()} dependency"
        if step.node == node.me and not was_sent(node, key):
            seats = Seats(team_by_id(node, team))
            if node.me in seats.team.members and (seat := seats.get(*step.seat)):
                why = "with another that was added meanwhile, it would make a cycle"
                yield _notification(seats, seat, *_loss_message(task, "dependency", why), key)


def _loss_message(task: bytes, what: str, why: str) -> tuple[str, str]:
    subject = f"Your {what} on the task {short_id(task)} does not stand"
    return subject, f"{subject}: {why}. Your notes are kept, and `relayd task show` has them.\n"


def _unreviewed(node: Node) -> tuple[list[tuple[int, bytes, bytes, bool]], int]:
    """A change of the roster may change which steps count, so then all are looked at again."""
    acts = node.db.value("SELECT count(*) FROM roster_acts")
    pos, acts_then = node.setting(_REVIEWED, tuple[int, int], (0, 0))
    query = "SELECT pos, team, task, is_note OR NOT depth FROM task_steps WHERE pos > ? LIMIT ?"
    steps = node.db.rows(query, pos if acts == acts_then else 0, _REVIEW_BATCH)
    # Notes and new tasks lose nothing, so they are worth a write only once they have piled up.
    is_due = len(steps) == _REVIEW_BATCH or not all(harmless for *_, harmless in steps)
    return steps if is_due else [], acts


def _review(node: Node) -> None:
    """Its write stirs the duties again, which takes it on to the next steps."""
    with node.transaction():
        steps, acts = _unreviewed(node)
        if not steps:
            return
        teams = {team.id: Seats(team) for team in all_teams(node) if node.me in team.members}
        latest = "SELECT 1 FROM task_steps WHERE task = ? AND pos > ? AND NOT is_note LIMIT 1"
        for pos, team, task, harmless in steps:
            if team in teams and not harmless and not node.db.value(latest, task, pos):
                _review_task(teams[team], task)
        node.set_setting(_REVIEWED, (steps[-1][0], acts))


def _review_task(seats: Seats, task_id: bytes) -> None:
    node = seats.team.node
    history = TaskHistory(node, task_id)
    restate(seats, task_id, history)
    retract_lost_news(seats, history)
    ours = [loss for loss in history.losses() if loss.step.node == node.me]
    # A lost move is no news to a seat that has claimed the task since.
    claimed = {
        s.seat: s.depth for s in history.steps if s.change.move == "claim" and history.counts(s)
    }
    ours = [
        each
        for each in ours
        if each.step.is_edit or claimed.get(each.step.seat, 0) <= each.step.depth
    ]
    for loss in {(each.step.seat, each.what): each for each in ours}.values():  # the last of a kind
        step, rival, key = loss.step, loss.to, f"task {loss.step.id.hex()} {loss.what}"
        seat, heir = seats.get(*step.seat), (step.change.by, seats.current_node(*step.seat))
        by_heir = rival.seat == heir and rival.node != node.me  # it went on after a takeover
        if seat is None or by_heir or was_sent(node, key):
            continue
        if _lost_to_nobody(history, loss):
            record_change(
                Actor(seats, seat), task_id, move="claim", generation=step.change.generation
            )
        else:
            why = f"the {rival.change.move or 'edit'} by {author(seats, rival)} does"
            send_system_mail(seats.team, seat, *_loss_message(task_id, loss.what, why), key)
            reassure_winner(seats, task_id, history, rival)


def _lost_to_nobody(history: TaskHistory, loss: LostChange) -> bool:
    """Whether a claim that its seat still wants gave way to a rival who has let go already."""
    step = loss.step
    moves = [each for each in history.steps if each.change.move]
    return (
        loss.what == "claim"
        and not history.counts(step)
        and loss.to.change.move in ("abandon", "release")
        and step == [each for each in moves if each.seat == step.seat][-1]
        and not any(each.change.claim == step.id for each in moves)
    )


def announce_ready(node: Node) -> Iterator[Write]:
    """An assignee is always told. Of a tag's holders, one that is idle and has nothing to do."""
    words = None
    for team in all_teams(node):
        meant = list(distinct(node, "audience", _READY, team.id))
        if not meant or node.me not in team.members:
            continue
        words = read_health_reports(node.home) if words is None else words
        yield from _announce(Seats(team), meant, words.get(team.id, {}))


def _announce(seats: Seats, meant: list[str], words: dict[bytes, HealthReport]) -> Iterator[Write]:
    node, team = seats.team.node, seats.team.id
    free = _free_seats(seats, words)
    for audience in meant:
        ours = [
            seat
            for seat in (free if audience[0] == "@" else seats_named_in(seats, audience))
            if seat.node == node.me and audience in seat_audiences(seats, seat)
        ]
        if not ours:
            continue
        for _, _, task_id in claimable(node, team, audience, _READY_BATCH):
            task = load_task(node, task_id)
            key = f"ready {task.moved.id.hex()} {audience[:80]}"
            if node.db.value(
                "SELECT 1 FROM messages WHERE send_key = ? AND sender = 'relayd'", key
            ):
                continue
            # Every node orders the same seats alike, so as a rule only one of them speaks.
            candidates = [
                seat
                for seat in (free if audience[0] == "@" else ours)
                if audience in seat_audiences(seats, seat)
            ]
            let_go = task.moved.seat if task.moved.change.move in ("handover", "release") else None
            seat = next((each for each in candidates if (each.name, each.node) != let_go), None)
            if seat is None:
                continue
            free = [each for each in free if each != seat]
            if seat.node == node.me:
                subject = (
                    f"The task {short_id(task_id)} is ready for {audience_label(seats, audience)}"
                )
                how = f"`relayd task claim {short_id(task_id)}`, or the tool task_claim"
                yield _notification(seats, seat, subject, f"{subject}. Take it with {how}.\n", key)


def _free_seats(seats: Seats, words: dict[bytes, HealthReport]) -> list[Seat]:
    node = seats.team.node
    reachable = {node.me, *reachable_nodes(node.home.link_report, seats.team.id)}
    holds = "SELECT 1 FROM tasks WHERE team = ? AND node = ? AND seat = ? AND claim IS NOT NULL"

    def is_free(seat: Seat) -> bool:
        health = words[seat.node].seats.get(seat.name) if seat.node in words else None
        idle = health is not None and health.state == "here" and health.presence == "idle"
        return (
            idle
            and not node.db.value(f"{holds} LIMIT 1", seats.team.id, seat.node, seat.name)
            and not counts(seats, seat).unnoticed
        )

    bound = sorted({name for word in words.values() for name in word.seats})
    return [
        seat
        for seat in map(seats.holder, bound)
        if seat and seat.node in reachable and is_free(seat)
    ]
