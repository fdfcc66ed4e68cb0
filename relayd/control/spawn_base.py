"""This module settles, on the asker's node, the commit from which a spawn's worktree starts."""

import msgspec

from relayd.control.actions import Spawn
from relayd.seats.caller import Actor
from relayd.tasks.bases import send_base
from relayd.tasks.checkouts import callers_checkout
from relayd.tasks.views import locate
from relayd.teams.node_reports import read_node_reports
from relayd_auth.errors import BadInput, NotFound


def with_base(
    actor: Actor, asked: Spawn, target: bytes, folder: str | None
) -> tuple[Spawn, list[str]]:
    """Return the request to make, and what to tell the asker along with its result."""
    node, team = actor.node, actor.team
    report = read_node_reports(node.home).get(team.id, {}).get(target)
    if target != node.me and report and report.version.startswith("0.1."):
        return without_base(asked, team.node_name(target))
    try:
        task, _ = locate(node, asked.task or "", team.id)
    except NotFound:
        return asked, []  # The target may have it already.
    folder = folder or (actor.binding.folder if actor.binding else None)
    checkout = callers_checkout(node, team.id, folder, asked.project)
    base, remarks = send_base(
        node, team.id, task, checkout, asked.base, by=actor.seat.name, to=target
    )
    return msgspec.structs.replace(asked, base=base), remarks


def without_base(asked: Spawn, node_name: str) -> tuple[Spawn, list[str]]:
    """A node of format 1 still takes the request, unless the asker has named a base."""
    if asked.base:
        raise BadInput(
            f"{node_name} needs upgrading to start from a base, and did nothing.",
            "Upgrade relayd there, or leave out the base.",
        )
    return asked, [f"{node_name} needs upgrading to receive code, so it starts from its own commit"]
