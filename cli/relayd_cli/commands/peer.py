import click

from relayd.links import peers
from relayd.status.fleet import status
from relayd_cli.options import (
    carrier_options,
    complete_node,
    json_option,
    open_node,
    unused_team_option,
)
from relayd_cli.output import remark, result, say_json
from relayd_cli.views.status import show_links


@click.group("peer")
def peer_command() -> None:
    """Add machines, and manage the links that this node dials."""


@peer_command.command("link")
@click.argument("name", metavar="NODE", shell_complete=complete_node)
@carrier_options
@unused_team_option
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
@unused_team_option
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
@unused_team_option
@json_option
def remove(name: str, as_json: bool) -> None:
    """Stop dialling a node. It stays a member."""
    peers.remove_peer(open_node(), name)
    result(as_json, {"removed": name}, f"This node no longer dials {name}.")
