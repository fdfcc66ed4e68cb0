"""This module claims tasks, and changes their state."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from relayd.common import next_steps
from relayd.common.names import short_id
from relayd.common.text import one_line
from relayd.daemon.record import running_daemon
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.stubs.old_nodes import old_members
from relayd.tasks.abandoned import release_abandoned, without_assignee
from relayd.tasks.attaching import note_with_files
from relayd.tasks.audiences import audience_for, seat_audiences
from relayd.tasks.claims_seen import unseen_by
from relayd.tasks.fold import TaskStep
from relayd.tasks.model import HELD, MANUAL_MOVES, TRANSITIONS, Handover, Move, PlainMove
from relayd.tasks.requests import Edit
from relayd.tasks.tables import Task, load_task
from relayd.tasks.updates import change, describe_changed, record_change
from relayd.tasks.views import Detail, author, describe, locate, summarise
from relayd_auth.errors import BadInput, NotFound, Refused, TimedOut
from relayd_sync.links.report import reachable_nodes

PROVISIONAL = "The claim is provisional"


def holds(actor: Actor, claim: TaskStep | None) -> bool:
    """A seat that is taken over keeps its tasks."""
    seat = actor.seat
    return (
        claim is not None
        and claim.change.by == seat.name
        and claim.node in actor.seats.source_nodes(seat)
    )


def claimable(node: Node, team: bytes, audience: str, limit: int) -> list[tuple[int, int, bytes]]:
    """Priority, age and id of the best that are ready for this audience."""
    return node.db.rows(
        "SELECT priority, hlc, id FROM tasks INDEXED BY tasks_to_claim WHERE team = ?"
        " AND audience = ? AND state IN ('ready', 'handed_over') AND waiting_on = 0"
        " ORDER BY priority, hlc, id LIMIT ?",
        *(team, audience, limit),
    )


def claim_next(actor: Actor) -> Detail:
    """The most urgent; of equals, one that is meant for this seat, then the oldest."""
    node = actor.node
    with node.transaction():
        release_abandoned(node)
        best = [
            (priority, not audience, hlc, task)
            for audience in (*seat_audiences(actor.seats, actor.seat), "")
            for priority, hlc, task in claimable(node, actor.team.id, audience, 1)
        ]
        if best:
            return claim(actor, min(best)[-1].hex())
    raise NotFound(
        f"No task is ready for {actor.address}.", (next_steps.LIST_TASKS, " shows them all.")
    )


def claim(actor: Actor, prefix: str) -> Detail:
    """Claiming what one holds already changes nothing."""
    node = actor.node
    with node.transaction():
        release_abandoned(node)
        task_id, _ = locate(node, prefix, actor.team.id)
        task = load_task(node, task_id)
        generation, holder = actor.binding and actor.binding.generation, task.holder
        parts = {"move": "claim", "generation": generation, "gathers": _can_gather(actor)}
        if holder is None or not holds(actor, holder):
            _require_state(actor, task_id, task, "claim")
            record_change(actor, task_id, **parts)
        elif generation and (holder.node, holder.change.generation) != (node.me, generation):
            # The seat held it before this agent came, whose end must free it from now on.
            record_change(actor, task_id, move="release", claim=holder.id)
            record_change(actor, task_id, **parts)
        return _with_claim_warnings(actor, task_id, task)


def _can_gather(actor: Actor) -> bool:
    """Answers come as signals, which need a daemon, and which release 0.1 does not send."""
    home, team = actor.node.home, actor.team
    return (
        len(team.members) > 2
        and running_daemon(home) is not None
        and len(reachable_nodes(home.link_report, team.id)) > 1
        and not old_members(team)
    )


def _with_claim_warnings(actor: Actor, task_id: bytes, task: Task) -> Detail:
    claimed = describe(actor.seats, task_id)
    claimed.warnings += _scope_warnings(actor.seats, task_id, task)
    if task.fields.audience not in ("", *seat_audiences(actor.seats, actor.seat)):
        claimed.warnings.append(f"This task was meant for {claimed.assignee or f'@{claimed.tag}'}.")
    if claimed.provisional:
        claimed.warnings.append(
            f"{PROVISIONAL}: not yet seen by {', '.join(claimed.unseen_by)}. "
            "You are told by mail if another wins."
        )
    return claimed


def move(
    actor: Actor, prefix: str, verb: Move, note: str = "", last: int = 0, **parts: Any
) -> Detail:
    """Only its holder or a person moves a task that is held."""
    if verb in ("claim", "abandon") or (verb == "handover") != ("handover" in parts):
        raise BadInput(f"{verb} is not made this way.", "Use `claim` or `handover`.")
    node = actor.node
    with node.transaction():
        release_abandoned(node)
        task_id, _ = locate(node, prefix, actor.team.id)
        task = load_task(node, task_id)
        if task.holder and not holds(actor, task.holder) and not actor.seat.is_person:
            raise _held_by_error(actor, task_id, task.holder)
        if task.state != TRANSITIONS[verb][1] or parts or note:
            _require_state(actor, task_id, task, verb)
            record_change(
                actor, task_id, move=verb, claim=task.holder and task.holder.id, note=note, **parts
            )
            return describe_changed(actor, task_id, last)
        return describe(actor.seats, task_id, last)


def edit_and_move(
    actor: Actor, prefix: str, edit: Edit, verb: PlainMove | None, note: str = "", last: int = 0
) -> Detail:
    """Make an edit, a move or both. If either is refused, neither is stored."""
    with actor.node.transaction():
        if verb is None:
            return change(actor, prefix, edit, note, last)
        if edit != Edit():
            change(actor, prefix, edit, last=1)
        return move(actor, prefix, verb, note, last)


def possible_moves(node: Node, task: Detail) -> list[Move]:
    """A task that waits for another cannot be claimed, but other moves see its stored state."""
    stored = load_task(node, bytes.fromhex(task.id)).state
    moves: list[Move] = [verb for verb in MANUAL_MOVES if stored in TRANSITIONS[verb][0]]
    return ["claim", *moves] if task.state in TRANSITIONS["claim"][0] else moves


def hand_over(
    actor: Actor,
    prefix: str,
    handover: Handover,
    to: str | None = None,
    last: int = 0,
    attach: Sequence[str] = (),
) -> Detail:
    """`to` is a seat or an @tag. With none, a task that was meant for one seat is anyone's."""
    if not handover.state.strip() or not handover.next_action.strip():
        raise BadInput("A handover says where the work stands, and the next action.", "Give both.")
    with actor.node.transaction():
        task_id, _ = locate(actor.node, prefix, actor.team.id)
        task = load_task(actor.node, task_id)
        # Its next holder may be on any node, and this one may be asleep by then.
        files = note_with_files(actor, task_id, "", attach, for_anyone=True)
        fields = audience_for(actor.seats, to, None) if to else without_assignee(task)
        return move(actor, prefix, "handover", last=last, handover=handover, fields=fields, **files)


def _held_by_error(actor: Actor, task_id: bytes, holder: TaskStep) -> Refused:
    return Refused(
        f"The task {short_id(task_id)} is held by {author(actor.seats, holder)}.",
        ("Write to them, or take another with ", next_steps.NEXT_TASK, "."),
    )


def _require_state(actor: Actor, task_id: bytes, task: Task, verb: Move) -> None:
    if verb == "claim" and task.holder:
        raise _held_by_error(actor, task_id, task.holder)
    shown, starts = summarise(actor.seats, task_id, task), TRANSITIONS[verb][0]
    if task.state not in starts or (verb == "claim" and shown.waiting_on):
        waits = shown.state != task.state
        raise Refused(
            f"The task {short_id(task_id)} {shown.reason if waits else f'is {shown.state}'}.",
            ("Finish that first, or remove it with ", next_steps.REMOVE_DEPENDENCY, ".")
            if waits and verb == "claim"
            else f"`{verb}` is for one that is {' or '.join(starts)}.",
        )


def _scope_warnings(seats: Seats, task_id: bytes, task: Task) -> Iterator[str]:
    node = seats.team.node
    query = "SELECT id FROM tasks WHERE team = ? AND state IN (?, ?) AND id != ?"
    for other_id in (
        node.db.column(query, seats.team.id, *HELD, task_id) if task.fields.scope else ()
    ):
        other = load_task(node, other_id)
        pairs = ((a, b) for a in task.fields.scope or () for b in other.fields.scope or ())
        if other.holder and (shared := [b for a, b in pairs if _covers(a, b) or _covers(b, a)]):
            whose = f"the task {short_id(other_id)}, which {author(seats, other.holder)} holds"
            yield f"Its scope overlaps {one_line(shared[0])[:100]!r} of {whose}."


def _covers(outer: str, inner: str) -> bool:
    return outer == "." or f"{inner}/".startswith(f"{outer}/") or fnmatchcase(inner, outer)


def check_confirmed(actor: Actor, task_id: str, *, is_late: bool = False) -> Detail | None:
    """None while a node that can be reached has yet to see the claim; Refused if it was lost."""
    node, found = actor.node, bytes.fromhex(task_id)
    with node.db.snapshot():  # or a node's "seen" might be read without its rival claim
        task = load_task(node, found)
        holder = task.holder
        if holder is None or not holds(actor, holder):
            winner = f"{author(actor.seats, holder)} has it" if holder else "it has moved on"
            raise Refused(
                f"The claim on {short_id(found)} did not stand: {winner}.",
                ("Take another with ", next_steps.NEXT_TASK, "."),
            )
        reachable = reachable_nodes(node.home.link_report, actor.team.id)
        awaited = [
            actor.team.node_name(key)
            for key in unseen_by(actor.team, holder)
            if key in reachable and running_daemon(node.home)
        ]
        if awaited and is_late:
            raise TimedOut(
                f"You hold {short_id(found)}, but {', '.join(awaited)} has not seen the claim.",
                "Claim it again to wait longer; nothing is lost.",
            )
        return None if awaited else _with_claim_warnings(actor, found, task)
