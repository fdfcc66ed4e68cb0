"""Each change to a task is one function here, which finds the team and the caller's seat in it.

`last` is how many steps of the task's history to return; 0 is all. Claims are in `claim_loop`.
Those that move a task may run Git, so the daemon calls them through `in_thread`.
"""

from collections.abc import Sequence

from relayd.seats.caller import Caller
from relayd.store.node import Node
from relayd.tasks import claims, updates
from relayd.tasks.carrying import carry_commits
from relayd.tasks.handovers import with_git
from relayd.tasks.model import Handover, PlainMove
from relayd.tasks.requests import Edit, MoveRequest, NoteRequest
from relayd.tasks.team_lookup import actor_for_new_task, actor_for_task
from relayd.tasks.views import Detail


def add(node: Node, caller: Caller, new: Edit, *, backlog: bool = False) -> Detail:
    return updates.add(actor_for_new_task(node, caller, new), new, backlog=backlog)


def edit(
    node: Node,
    caller: Caller,
    task: str,
    request: Edit,
    verb: PlainMove | None = None,
    reason: str = "",
    last: int = 0,
) -> Detail:
    actor = actor_for_task(node, caller, task)
    warnings = carry_commits(actor, task, caller.cwd, verb) if verb == "done" else []
    return _warned(claims.edit_and_move(actor, task, request, verb, reason, last), warnings)


def _warned(task: Detail, warnings: list[str]) -> Detail:
    task.warnings += warnings
    return task


def note(node: Node, caller: Caller, task: str, request: NoteRequest, last: int = 0) -> Detail:
    return updates.note(
        actor_for_task(node, caller, task), task, request.text, last, request.attach
    )


def move(node: Node, caller: Caller, task: str, request: MoveRequest, last: int = 0) -> Detail:
    actor, verb = actor_for_task(node, caller, task), request.move
    warnings = carry_commits(actor, task, caller.cwd, verb) if verb == "done" else []
    return _warned(claims.move(actor, task, verb, request.note, last), warnings)


def hand_over(
    node: Node,
    caller: Caller,
    task: str,
    handover: Handover,
    to: str | None,
    last: int = 0,
    attach: Sequence[str] = (),
) -> Detail:
    actor = actor_for_task(node, caller, task)
    warnings = carry_commits(actor, task, caller.cwd, "handover", handover.branch, handover.commit)
    handover = with_git(handover, caller.cwd)
    return _warned(claims.hand_over(actor, task, handover, to, last, attach), warnings)
