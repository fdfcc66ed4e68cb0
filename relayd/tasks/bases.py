"""This module sends the asker's commit to the node that is to start a task's agent from it."""

from relayd.store.node import Node
from relayd.system.clock import wait_until
from relayd.tasks.abandoned import release_abandoned
from relayd.tasks.checkouts import current_branch, has_uncommitted
from relayd.tasks.claim_on_spawn import ARRIVAL_TIMEOUT_S
from relayd.tasks.model import CLAIMABLE
from relayd.tasks.repositories import resolve
from relayd.tasks.saving_work import save_ended_work
from relayd.tasks.send_setting import sends_code
from relayd.tasks.tables import load_task
from relayd.tasks.work import latest_work
from relayd.tasks.work_sending import publish
from relayd_auth.errors import BadInput


def _is_free(node: Node, task: bytes) -> bool:
    """The news that another node's agent has ended may still be on its way."""
    holder = load_task(node, task).holder
    patience_s = ARRIVAL_TIMEOUT_S if holder and holder.node != node.me else 0
    return wait_until(lambda: load_task(node, task).state in CLAIMABLE, patience_s)


def send_base(
    node: Node,
    team: bytes,
    task: bytes,
    checkout: str | None,
    revision: str | None,
    *,
    by: str,
    to: bytes,
) -> tuple[str | None, list[str]]:
    """Return what the request is to name as its base, and what to tell the asker."""
    release_abandoned(node)
    save_ended_work(node)  # An agent here may have ended a moment ago.
    if not _is_free(node, task):
        return None, []  # The target refuses, so no agent starts from this commit.
    if (latest := latest_work(node, task)) and latest.record.occasion != "base":
        # Naming it makes the target wait for a record that has yet to reach it.
        return latest.record.commit, ["the base is not used"] if revision else []
    if checkout is None:
        own = "no clone of the project is here, so it starts from that machine's own commit"
        return revision, [own] if to != node.me and not revision else []
    if (commit := resolve(checkout, revision or "HEAD")) is None:
        raise BadInput(f"{checkout} has no commit {revision!r}.", "Name a branch, tag or commit.")
    if to != node.me and not sends_code(checkout, commit):
        own = "relayd.sendCode is false here, so it starts from that machine's own commit"
        return (commit, []) if revision else (None, [own])
    branch = None if revision else current_branch(checkout)
    work = publish(node, team, task, checkout, commit, "base", by, to=[to], branch=branch)
    stay = commit == resolve(checkout, "HEAD") and has_uncommitted(checkout)
    return work.record.commit, [f"uncommitted changes stay behind in {checkout}"] * stay
