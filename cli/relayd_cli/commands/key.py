"""The `key` commands make programs' keys, and grant and revoke their seats."""

import click

from relayd.access import grants
from relayd.common.times import local_time
from relayd_cli.options import (
    complete_seat,
    json_option,
    open_node,
    team_option,
    this_caller,
)
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table


@click.group("key")
def key_command() -> None:
    """Let programs use the HTTP API over TCP, each as one seat."""


@key_command.command("new")
@click.argument("file", type=click.Path())
@json_option
def new(file: str, as_json: bool) -> None:
    """Write a new private key to FILE, and print its public key."""
    public = grants.new_key(file).hex()
    print_outcome(as_json, {"key": public}, public)


@key_command.command("grant")
@click.argument("key")
@click.option(
    "--seat", required=True, metavar="SEAT", shell_complete=complete_seat, help="Its seat."
)
@team_option
@json_option
def grant(key: str, seat: str, team: str | None, as_json: bool) -> None:
    """Let the public KEY act as a seat of this node, and read that team's mail."""
    held = grants.grant(open_node(), this_caller(team), key, seat)
    print_outcome(as_json, held, f"The key {held.key[:12]} acts as {held.seat} of {held.team}.")


@key_command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the keys that have a seat."""
    held = grants.all_grants(open_node())
    if as_json:
        print_json(held)
    elif held:
        rows = [(each.key, each.team, each.seat, local_time(each.granted_at)) for each in held]
        print_table(["key", "team", "seat", "granted"], rows)
    else:
        print_stderr("No key has a seat; `relayd key grant KEY --seat SEAT` gives one.")


@key_command.command("revoke")
@click.argument("key")
@json_option
def revoke(key: str, as_json: bool) -> None:
    """Take a key's seat away, and end its open streams and waits."""
    held = grants.revoke(open_node(), this_caller(), key)
    print_outcome(as_json, held, f"The key {held.key[:12]} no longer acts as {held.seat}.")
