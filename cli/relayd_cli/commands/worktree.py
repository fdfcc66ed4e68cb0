"""The `worktree` commands list and remove the Git worktrees of tasks."""

import click

from relayd.tasks import worktrees
from relayd_cli.options import json_option, node_option, open_node, team_option
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table

_ignored_option = click.option("--ignored", is_flag=True, help="Let files that Git ignores go too.")


@click.group("worktree")
def worktree_command() -> None:
    """List and clean up the Git worktrees that `spawn --worktree` has made."""


@worktree_command.command("list")
@node_option
@team_option
@json_option
def list_(node: str | None, team: str | None, as_json: bool) -> None:
    """List them, each with any reason why it cannot be removed."""
    from relayd_cli.listings import node_rows

    if node or team:
        found = node_rows("worktrees", node, team)
    else:
        found = list(worktrees.list_worktrees(open_node()))
    if as_json:
        print_json(found)
    elif found:
        print_table(
            ["task", "branch", "path", "kept because"],
            [(w.task, w.branch, w.path, w.keeps) for w in found],
        )
    else:
        print_stderr("There is none; `relayd spawn AGENT --task ID --worktree` makes one.")


@worktree_command.command("remove")
@click.argument("task", metavar="TASK")
@_ignored_option
@json_option
def remove(task: str, ignored: bool, as_json: bool) -> None:
    """Remove a task's worktree, unless that would lose work. Its branch stays."""
    gone = worktrees.remove(open_node(), task, spare_ignored=not ignored)
    print_outcome(as_json, gone, f"Removed {gone.path}.")


@worktree_command.command("clean")
@_ignored_option
@json_option
def clean(ignored: bool, as_json: bool) -> None:
    """Remove the worktrees of finished tasks, except where that would lose work."""
    found = worktrees.clean(open_node(), spare_ignored=not ignored)
    lines = [f"Kept {w.path}: {w.keeps}." if w.keeps else f"Removed {w.path}." for w in found]
    print_outcome(as_json, found, "\n".join(lines) or "No finished task has a worktree.")
