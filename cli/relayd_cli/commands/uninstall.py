"""The `uninstall` command takes relayd off this account."""

import sys
from collections.abc import Iterator

import click

from relayd.common.home import Home
from relayd.common.text import join_words
from relayd.uninstalling.removal import Uninstalled, uninstall
from relayd_auth.errors import Refused, RelaydError
from relayd_cli.options import json_option, this_caller
from relayd_cli.output import print_outcome


@click.command("uninstall")
@click.option("--delete-data", is_flag=True, help="Also delete the home: mail, keys and backups.")
@click.option("--yes", is_flag=True, help="Do not ask before deleting the data.")
@click.option("--force", is_flag=True, help="Delete it despite running agents or unsaved work.")
@json_option
def uninstall_command(delete_data: bool, yes: bool, force: bool, as_json: bool) -> None:
    """Take back the hooks, the service and the daemon. Safe to repeat.

    It also removes the builds and dedicated keys that `peer add` put here. It names the agents that
    still run and the worktrees with unsaved work, and leaves both alone.
    """
    home = Home.from_environment()

    def confirm() -> None:
        question = f"Delete {home.path}, with this node's key, mail and backups, for good?"
        if not (yes or (sys.stdin.isatty() and click.confirm(question, err=True))):
            raise Refused("Nothing was removed.", f"Add --yes to delete {home.path} for good.")

    done = uninstall(home, this_caller(), delete_data=delete_data, force=force, confirm=confirm)
    print_outcome(as_json, done, "\n".join(_lines(done)))
    if done.failures:
        raise RelaydError("\n".join(done.failures), "Fix that, and run `relayd uninstall` again.")


def _lines(done: Uninstalled) -> Iterator[str]:
    found = done.found
    yield from (f"Removed {each}." for each in done.removed)
    if not done.removed and not done.failures:
        yield "There is nothing to remove."
    for agent in found.agents:
        yield f"Still running: {agent.seat} of {agent.team}, process {agent.pid}."
    if done.data_kept:
        yield from (f"Kept {each.path}: {each.keeps}." for each in found.unsaved_worktrees)
        how = "deleting that folder" if done.program_removed else "--delete-data"
        yield f"Mail and keys stay in {done.home}; {how} deletes them."
    if found.shared_teams:
        yield (
            f"The other nodes of {join_words(found.shared_teams)} still list this one, until an "
            "admin runs `relayd team remove-node`."
        )
    if found.hosts_with_key:
        hosts = join_words(found.hosts_with_key)
        yield f"This node's dedicated key is still in ~/.ssh/authorized_keys on {hosts}."
    yield from done.warnings
    yield "If you installed relayd with uv, pipx or pip, remove the program with that tool."
