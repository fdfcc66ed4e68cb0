"""The `peer` commands add, list and remove links to other machines."""

import os

import click
import msgspec

from relayd.links import peers
from relayd.links.link_status import dialled_links
from relayd_cli.commands.upgrade import peer_upgrade
from relayd_cli.options import (
    carrier_options,
    complete_node,
    json_option,
    open_node,
    team_option,
    this_caller,
)
from relayd_cli.output import print_json, print_outcome, print_stderr
from relayd_cli.views.status import show_links


@click.group("peer")
def peer_command() -> None:
    """Add machines, and manage the links that this node dials."""


peer_command.add_command(peer_upgrade)


@peer_command.command("add")
@click.argument("destination", metavar="DEST")
@click.option("--ssh", metavar="COMMAND", help="Such as 'ssh -F file'. By default, as last time.")
@click.option("--remote-relayd", metavar="COMMAND", help="How to run relayd there, if not found.")
@click.option("--name", metavar="NODE", help="What to call that node, if it is new.")
@click.option(
    "--dedicated-key", is_flag=True, help="Give the link an SSH key that can only carry mail."
)
@click.option("--install", is_flag=True, help="Put this same build of relayd there.")
@click.option("--setup", is_flag=True, help="Connect its agents, and install the service.")
@click.option("--project", metavar="DIR", help="Its project folder; a missing one is cloned.")
@click.option("--own", is_flag=True, help="Let you control its agents and answer their prompts.")
@click.option(
    "--link-servers/--no-link-servers",
    default=None,
    help="Link it to the other machines that this node dials. By default, ask.",
)
@click.option("--yes", "-y", is_flag=True, help="Answer yes to every question.")
@team_option
@json_option
def add(
    destination: str,
    ssh: str | None,
    remote_relayd: str | None,
    name: str | None,
    dedicated_key: bool,
    install: bool,
    setup: bool,
    project: str | None,
    own: bool,
    link_servers: bool | None,
    yes: bool,
    team: str | None,
    as_json: bool,
) -> None:
    """Set up another machine over your own SSH, and keep a link to it.

    Whichever side has the team admits the other. Both daemons are started. Safe to repeat.
    """
    from relayd.provisioning.add_machine import NewMachine, add_machine
    from relayd_cli.sync_runner import sync

    def ask(question: str) -> bool | None:
        if yes:
            return True
        at_terminal = os.isatty(0) and os.isatty(2)
        return click.confirm(question, default=True, err=True) if at_terminal else None

    request = NewMachine(
        destination=destination,
        ssh=ssh,
        remote_relayd=remote_relayd,
        name=name,
        dedicated_key=dedicated_key,
        install=install,
        setup=setup,
        project=project,
        own=own,
        link_servers=link_servers,
    )
    added = add_machine(open_node(), this_caller(team), request, sync, ask=ask, warn=print_stderr)
    text = f"This node and {added.link.peer} share {added.team.name}, and the link is up."
    result = {**msgspec.to_builtins(added.link), "done": added.done, "warnings": added.warnings}
    print_outcome(as_json, result, "\n".join([text, *added.done]))
    for warning in added.warnings:
        print_stderr(warning)


@peer_command.command("link")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@carrier_options
@json_option
def link(name: str, at: str | None, via: str | None, as_json: bool) -> None:
    """Keep one more link, to a node that is already a member."""
    from relayd.links.operations import link_to_member
    from relayd_cli.sync_runner import sync

    made = link_to_member(open_node(), this_caller(), name, sync, at=at, via=via)
    print_outcome(as_json, made, f"The link to {made.peer} is up.")


@peer_command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the links that this node dials."""
    links = dialled_links(open_node())
    if as_json:
        print_json(links)
    elif links:
        show_links(links)
    else:
        print_stderr("This node dials nobody; `relayd peer add HOST` adds a machine.")


@peer_command.command("remove")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@json_option
def remove(name: str, as_json: bool) -> None:
    """Stop dialling a node. It stays a member."""
    peers.remove_peer(open_node(), this_caller(), name)
    print_outcome(as_json, {"removed": name}, f"This node no longer dials {name}.")
