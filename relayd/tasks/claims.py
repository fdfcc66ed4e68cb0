"""Claiming tasks, and moving them on."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from relayd.daemon.record import running_daemon
from relayd.names import short_id
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import EVERYONE
from relayd.tasks.editing import audience_for, record
from relayd.tasks.events import load_task
from relayd.tasks.folding import Step, Task
from relayd.tasks.model import HELD, TRANSITIONS, Fields, Handover, Move
from relayd.tasks.views import Detail, author, describe, locate, summarise, unseen_by
from relayd.teams.directory import team_by_id
from relayd.text import one_line
from relayd_auth.errors import BadInput, NotFound, Refused, TimedOut
from relayd_sync.report import reachable_nodes

CONFIRM_S = 30
LOOK_AGAIN_S = 0.5  # a node may become unreachable with no change to the store


def holds(actor: Actor, claim: Step | None) -> bool:
    """A seat that is taken over keeps its tasks."""
    seat = actor.seat
    return (
        claim is not None
        and claim.change.by == seat.name
        and claim.node in actor.seats.feeding(seat)
    )


def audiences(seat: Seat) -> list[str]:
    return [seat.name.removesuffix("@"), *(f"@{tag}" for tag in (*seat.tags, EVERYONE))]


def claimable(node: Node, team: bytes, audience: str, limit: int) -> list[tuple[int, int, bytes]]:
    """Priority, age and id of the best that are ready for this audience."""
    return node.db.rows(
        "SELECT priority, hlc, id FROM tasks INDEXED BY tasks_to_claim WHERE team = ?"
        " AND audience = ? AND state IN ('ready', 'handed_over') AND waiting_on = 0"
        " ORDER BY priority, hlc, id LIMIT ?",
        *(team, audience, limit),
    )


def take(actor: Actor, prefix: str | None) -> Detail:
    return claim_next(actor) if prefix is None else claim(actor, prefix)


def claim_next(actor: Actor) -> Detail:
    """The most urgent; of equals, one that is meant for this seat, then the oldest."""
    node = actor.node
    with node.transaction():
        abandon_ended(node)
        best = [
            (priority, not audience, hlc, task)
            for audience in (*audiences(actor.seat), "")
            for priority, hlc, task in claimable(node, actor.team.id, audience, 1)
        ]
        if best:
            return claim(actor, min(best)[-1].hex())
    raise NotFound(f"No task is ready for {actor.address}.", "`relayd task list` shows them all.")


def claim(actor: Actor, prefix: str) -> Detail:
    """Claiming what one holds already changes nothing."""
    node = actor.node
    with node.transaction():
        abandon_ended(node)
        task_id, _ = locate(node, prefix, actor.team.id)
        task = load_task(node, task_id)
        generation, holder = actor.binding and actor.binding.generation, task.holder
        if holder is None or not holds(actor, holder):
            _require_state(actor, task_id, task, "claim")
            record(actor, task_id, move="claim", generation=generation)
        elif generation and (holder.node, holder.change.generation) != (node.me, generation):
            # The seat held it before this agent came, whose end must free it from now on.
            record(actor, task_id, move="release", claim=holder.id)
            record(actor, task_id, move="claim", generation=generation)
        return _as_claimed(actor, task_id, task)


def _as_claimed(actor: Actor, task_id: bytes, task: Task) -> Detail:
    claimed = describe(actor.seats, task_id)
    claimed.warnings += _overlaps(actor.seats, task_id, task)
    if task.fields.audience not in ("", *audiences(actor.seat)):
        claimed.warnings.append(f"This task was meant for {task.fields.audience}.")
    if claimed.provisional:
        claimed.warnings.append(
            f"The claim is provisional: not yet seen by {', '.join(claimed.unseen_by)}. "
            "You are told by mail if another wins."
        )
    return claimed


def move(actor: Actor, prefix: str, verb: Move, note: str = "", **parts: Any) -> Detail:
    """Only its holder or a person moves a task that is held."""
    if verb in ("claim", "abandon") or (verb == "handover") != ("handover" in parts):
        raise BadInput(f"{verb} is not made this way.", "Use `claim` or `handover`.")
    node = actor.node
    with node.transaction():
        abandon_ended(node)
        task_id, _ = locate(node, prefix, actor.team.id)
        task = load_task(node, task_id)
        if task.holder and not holds(actor, task.holder) and not actor.seat.is_person:
            raise _held_by(actor, task_id, task.holder)
        if task.state != TRANSITIONS[verb][1] or parts or note:
            _require_state(actor, task_id, task, verb)
            record(
                actor, task_id, move=verb, claim=task.holder and task.holder.id, note=note, **parts
            )
        return describe(actor.seats, task_id)


def hand_over(actor: Actor, prefix: str, handover: Handover, to: str | None = None) -> Detail:
    """`to` is a seat or an @tag. With none, a task that was meant for one seat is anyone's."""
    if not handover.state.strip() or not handover.next_action.strip():
        raise BadInput("A handover says where the work stands, and the next action.", "Give both.")
    with actor.node.transaction():
        task = load_task(actor.node, locate(actor.node, prefix, actor.team.id)[0])
        fields = Fields(audience=audience_for(actor, to, None)) if to else _opened(task)
        return move(actor, prefix, "handover", handover=handover, fields=fields)


def _opened(task: Task) -> Fields:
    return Fields() if (task.fields.audience or "@")[0] == "@" else Fields(audience="")


def _held_by(actor: Actor, task_id: bytes, holder: Step) -> Refused:
    return Refused(
        f"The task {short_id(task_id)} is held by {author(actor.seats, holder)}.",
        "Write to them, or take another with `relayd task next`.",
    )


def _require_state(actor: Actor, task_id: bytes, task: Task, verb: Move) -> None:
    if verb == "claim" and task.holder:
        raise _held_by(actor, task_id, task.holder)
    shown, starts = summarise(actor.seats, task_id, task), TRANSITIONS[verb][0]
    if task.state not in starts or (verb == "claim" and shown.waiting_on):
        waits = shown.state != task.state
        raise Refused(
            f"The task {short_id(task_id)} {shown.reason if waits else f'is {shown.state}'}.",
            "Finish that first, or remove it with `relayd task edit --not-after`."
            if waits and verb == "claim"
            else f"`{verb}` is for one that is {' or '.join(starts)}.",
        )


def _overlaps(seats: Seats, task_id: bytes, task: Task) -> Iterator[str]:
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


def ended_claims(node: Node) -> Iterator[tuple[bytes, bytes, Task]]:
    """Only this node judges its own agents, so a machine that is away is never taken for dead."""
    query = (
        "SELECT id, team FROM tasks INDEXED BY tasks_by_holder"
        " WHERE team IN (SELECT id FROM teams) AND node = ? AND claim IS NOT NULL"
    )
    for task_id, team in node.db.rows(query, node.me):
        task = load_task(node, task_id)
        generation = task.holder and task.holder.change.generation
        held = bindings.by_generation(node, generation) if generation else None
        if (
            generation
            and (held is None or held.ended or held.process.fate() == "dead")
            and node.me in team_by_id(node, team).members
        ):
            yield team, task_id, task


def abandon_ended(node: Node) -> None:
    if not any(ended_claims(node)):
        return
    with node.transaction():
        for team, task_id, task in ended_claims(node):
            seats = Seats(team_by_id(node, team))
            assert task.holder
            if seat := seats.get(task.holder.change.by, node.me):
                record(
                    Actor(seats, seat),
                    task_id,
                    move="abandon",
                    claim=task.holder.id,
                    fields=_opened(task),
                )


def confirmation(actor: Actor, task_id: str, *, is_late: bool = False) -> Detail | None:
    """None while a node that can be reached has yet to see the claim; Refused if it was lost."""
    node, found = actor.node, bytes.fromhex(task_id)
    with node.db.snapshot():  # or a node's "seen" might be read without its rival claim
        task = load_task(node, found)
        holder = task.holder
        if holder is None or not holds(actor, holder):
            winner = f"{author(actor.seats, holder)} has it" if holder else "it has moved on"
            raise Refused(
                f"The claim on {short_id(found)} did not stand: {winner}.",
                "Take another with `relayd task next`.",
            )
        reachable = reachable_nodes(node.home.link_report, actor.team.id)
        awaited = [
            actor.team.node_name(key)
            for key in unseen_by(actor.seats, holder)
            if key in reachable and running_daemon(node.home)
        ]
        if awaited and is_late:
            raise TimedOut(
                f"You hold {short_id(found)}, but {', '.join(awaited)} has not seen the claim.",
                "Claim it again to wait longer; nothing is lost.",
            )
        return None if awaited else _as_claimed(actor, found, task)
