"""This module gives a newly spawned agent its task."""

from relayd.common.names import short_id
from relayd.daemon.runtime import Runtime
from relayd.mail.system_mail import send_system_mail
from relayd.mail.whoami import actor_for
from relayd.seats import bindings
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.tasks import abandoned, claims
from relayd.tasks.model import CLAIMABLE
from relayd.tasks.tables import load_task
from relayd.tasks.views import describe, locate
from relayd.teams.directory import team_by_id
from relayd_auth.errors import NotFound, Refused

ARRIVAL_TIMEOUT_S = 3.0


async def await_free_task(runtime: Runtime, team: bytes, prefix: str) -> bytes:
    """A request is a signal, and may overtake the event that added the task, or freed it."""

    def has_arrived(node: Node) -> bool | None:
        try:
            holder = load_task(node, locate(node, prefix, team)[0]).holder
        except NotFound:
            return None
        return None if holder and holder.node != node.me else True

    def require_free(node: Node) -> bytes:
        abandoned.release_abandoned(node)
        task, _ = locate(node, prefix, team)
        shown = describe(Seats(team_by_id(node, team)), task, last=1)
        if shown.state not in CLAIMABLE:
            raise Refused(f"The task {short_id(task)} is {shown.state}.", "Name one that is ready.")
        return task

    await runtime.store.until(has_arrived, ARRIVAL_TIMEOUT_S)
    return await runtime.store.write(require_free)


def claim_for_agent(node: Node, team: bytes, seat: str, task: bytes, advice: list[str]) -> str:
    """Claim it for the seat's agent and wake that. Return what to tell whoever asked."""
    held, short = bindings.holder(node, team, seat), short_id(task)
    if held is None:
        return "it ended before it could claim the task"
    actor = actor_for(node, held)
    try:
        warnings = claims.claim(actor, task.hex()).warnings
    except Refused as refusal:
        return f"it does not hold the task: {refusal.cause}"
    body = f"You hold the task {short}. Read it with the tool task_show, or `relayd task show`.\n"
    body += "".join(f"{line}\n" for line in advice)
    send_system_mail(actor.team, actor.seat, f"You hold the task {short}", body)
    return " ".join([f"it holds the task {short}.", *warnings]).removesuffix(".")
