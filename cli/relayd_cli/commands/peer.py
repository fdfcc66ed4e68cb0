import os

import click

from relayd.links import peers
from relayd.status.fleet import status
from relayd.teams.directory import team_by_id
from relayd_cli.options import (
    carrier_options,
    complete_node,
    json_option,
    open_node,
    team_option,
    this_caller,
)
from relayd_cli.output import remark, result, say_json
from relayd_cli.views.status import show_links


@click.group("peer")
def peer_command() -> None:
    """Add machines, and manage the links that this node dials."""


@peer_command.command("add")
@click.argument("destination", metavar="DEST")
@click.option("--ssh", default="ssh", metavar="COMMAND", help="Such as 'ssh -F file'.")
@click.option("--remote-relayd", metavar="COMMAND", help="How to run relayd there, if not found.")
@click.option("--name", metavar="NODE", help="What to call that node, if it is new.")
@click.option(
    "--dedicated-key", is_flag=True, help="Give the link an SSH key that can only carry mail."
)
@team_option
@json_option
def add(
    destination: str,
    ssh: str,
    remote_relayd: str | None,
    name: str | None,
    dedicated_key: bool,
    team: str | None,
    as_json: bool,
) -> None:
    """Set up another machine over your own SSH, and keep a link to it.

    Whichever side has the team admits the other. Both daemons are started. Safe to repeat.
    """
    from relayd.links.adding import add_peer
    from relayd.links.remote import Remote
    from relayd_cli.syncing import bring_up_link

    def offer_key() -> bool:
        question = (
            f"ssh {destination} needs a prompt or your SSH agent, which a service does not have.\n"
            "Add a key to its authorized_keys that can only carry mail?"
        )
        return os.isatty(0) and os.isatty(2) and click.confirm(question, default=True, err=True)

    node = open_node()
    added = add_peer(
        node,
        Remote(destination, ssh, remote_relayd),
        team_name=team,
        cwd=this_caller().cwd,
        name=name,
        dedicated_key=dedicated_key,
        offer_key=offer_key,
    )
    made, shared = bring_up_link(node, added.peer), team_by_id(node, added.team)
    shared.require_membership()
    result(as_json, made, f"This node and {made.peer} share {shared.name}, and the link is up.")
    if added.needs_agent:
        remark("The link lasts only as long as your SSH agent; --dedicated-key frees it of that.")


@peer_command.command("link")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@carrier_options
@json_option
def link(name: str, at: str | None, via: str | None, as_json: bool) -> None:
    """Keep one more link, to a node that is already a member."""
    from relayd.links.dialling import add_link
    from relayd_cli.syncing import bring_up_link

    node = open_node()
    dial = peers.make_dial(peers.find_peer(node, name), at, via)
    add_link(node, dial)
    made = bring_up_link(node, dial.peer)
    result(as_json, made, f"The link to {made.peer} is up.")


@peer_command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the links that this node dials."""
    links = [link for link in status(open_node()).links if link.direction == "out"]
    if as_json:
        say_json(links)
    elif links:
        show_links(links)
    else:
        remark("This node dials nobody; `relayd peer add HOST` adds a machine.")


@peer_command.command("remove")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@json_option
def remove(name: str, as_json: bool) -> None:
    """Stop dialling a node. It stays a member."""
    peers.remove_peer(open_node(), name)
    result(as_json, {"removed": name}, f"This node no longer dials {name}.")
