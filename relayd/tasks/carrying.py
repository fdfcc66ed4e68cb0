"""This module sends the commits of a task's holder along with `done` or a handover."""

from relayd.seats.caller import Actor
from relayd.store.node import Node
from relayd.tasks import claims
from relayd.tasks.abandoned import release_abandoned
from relayd.tasks.checkouts import (
    current_branch,
    has_uncommitted,
    is_checkout,
    is_of_task,
    own_checkout,
)
from relayd.tasks.model import OPEN
from relayd.tasks.repositories import is_ancestor, known_commits, resolve
from relayd.tasks.tables import load_task
from relayd.tasks.views import locate
from relayd.tasks.work import latest_work, work_warnings
from relayd.tasks.work_events import WorkKind
from relayd.tasks.work_sending import publish
from relayd_auth.errors import RelaydError

_FOREIGN = (
    "No code was sent, since this repository is not a project of the team. "
    "`relayd team create {team} --project DIR` makes it one."
)


def send_commit(
    node: Node,
    team: bytes,
    task: bytes,
    folder: str,
    commit: str,
    kind: WorkKind,
    by: str,
    claim: bytes | None,
    branch: str | None = None,
) -> list[str]:
    """Make it the task's latest work, unless that holds it already. Return the warnings."""
    warnings, latest = [], latest_work(node, task)
    if latest and latest.record.occasion == "base":
        if commit == latest.record.commit:
            kind = "base"  # Nothing was done, so a later spawn may still choose another.
    elif latest and (earlier := latest.record.commit) != commit:
        is_here = bool(known_commits(folder, [earlier]))
        if is_here and is_ancestor(folder, commit, earlier):
            return []
        if latest.author != node.me and not (is_here and is_ancestor(folder, earlier, commit)):
            warnings.append(f"These commits do not build on the earlier work, {earlier[:12]}.")
    branch = branch or current_branch(folder)
    work = publish(node, team, task, folder, commit, kind, by, branch=branch, claim=claim)
    return [*warnings, *work_warnings(work)]


def carry_commits(
    actor: Actor,
    prefix: str,
    folder: str | None,
    kind: WorkKind,
    branch: str | None = None,
    commit: str | None = None,
) -> list[str]:
    """Return the warnings. A failure is one of them, since it must not keep the task from moving.

    `branch` and `commit` are what a handover's author has named, if anything.
    """
    node, team = actor.node, actor.team.id
    release_abandoned(node)
    task_id, _ = locate(node, prefix, team)
    task = load_task(node, task_id)
    is_holder = claims.holds(actor, task.holder)
    if not is_holder and (task.holder or kind != "done" or task.state not in OPEN):
        return []  # The holder's own node sends its work, once it learns of the move.
    folder = folder or (actor.binding.folder if actor.binding else None)
    try:
        checkout = _worked_in(actor, task_id, folder, is_holder=is_holder)
        if checkout is None:
            is_foreign = is_holder and folder and is_checkout(folder)
            return [_FOREIGN.format(team=actor.team.name)] if is_foreign else []
        if (chosen := resolve(checkout, commit or branch or "HEAD")) is None:
            return ["No code was sent: this repository lacks the branch or commit that you named."]
        claim = task.holder.id if task.holder else None
        warnings = send_commit(
            node, team, task_id, checkout, chosen, kind, actor.seat.name, claim, branch
        )
        if has_uncommitted(checkout):
            warnings.append(f"Uncommitted changes stay behind in {checkout}.")
        return warnings
    except RelaydError as error:
        return [f"The commits were not sent. {error.cause} {error.next_step}"]


def _worked_in(actor: Actor, task: bytes, folder: str | None, *, is_holder: bool) -> str | None:
    node = actor.node
    own = own_checkout(node, task, folder)
    if not (folder and is_of_task(node, actor.team.id, task, folder)):
        return own if is_holder else None
    if own and is_holder:
        # The holder may have merged the task's branch into its own, and gone on there.
        head, tip = resolve(folder, "HEAD"), resolve(own, "HEAD")
        if head and tip and head != tip and known_commits(folder, [tip]):
            return folder if is_ancestor(folder, tip, head) else own
        return own
    # Someone who only closes a task must not put their checkout in the place of its work.
    return folder if is_holder or latest_work(node, task) is None else None
