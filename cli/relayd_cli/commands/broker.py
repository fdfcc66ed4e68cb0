"""The `team broker` commands choose the NATS broker that this node uses for a team."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from relayd.broker.model import BrokerRequest
from relayd_cli.inputs import open_input
from relayd_cli.options import json_option, open_node, team_option, this_caller, timeout_option
from relayd_cli.output import print_json, print_outcome, print_stderr
from relayd_cli.views.status import show_brokers
from relayd_sync.broker.settings import MAX_CREDENTIAL_BYTES, BrokerLogin

# A secret comes from a file, since other users can read a command line.
_FILE_OPTIONS = {
    "password": ("--password-file", "Holds the user's password; - is stdin."),
    "token": ("--token-file", "Holds the server's token; - is stdin."),
    "creds": ("--creds", "A NATS credentials file."),
    "nkey": ("--nkey", "Holds a user's nkey seed."),
    "ca": ("--ca", "The authority that signed the server's certificate."),
    "cert": ("--cert", "This node's TLS certificate."),
    "key": ("--key", "The key of that certificate."),
}


def _read(path: str) -> str:
    with open_input(path) as file:
        return file.read(MAX_CREDENTIAL_BYTES + 1).decode(errors="surrogateescape")


def broker_login_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command a `login`, made from the options for TLS and credentials."""

    @wraps(command)
    def with_login(user: str | None, **values: Any) -> None:
        paths = {name: values.pop(f"{name}_file") for name in _FILE_OPTIONS}
        texts = {name: _read(path) for name, path in paths.items() if path is not None}
        command(login=BrokerLogin(user=user, **texts), **values)

    decorated: Callable[..., None] = with_login
    for name, (flag, words) in reversed(_FILE_OPTIONS.items()):
        kind = click.Path(allow_dash=True)
        option = click.option(flag, f"{name}_file", type=kind, metavar="FILE", help=words)
        decorated = option(decorated)
    return click.option("--user", metavar="NAME", help="The user at the broker.")(decorated)


@click.group("broker")
def broker_command() -> None:
    """Carry a team's traffic over NATS JetStream."""


@broker_command.command("set")
@click.argument("url")
@broker_login_options
@click.option("--no-check", is_flag=True, help="Save it without connecting first.")
@timeout_option(60)
@team_option
@json_option
def set_(
    url: str, login: BrokerLogin, no_check: bool, timeout: float, team: str | None, as_json: bool
) -> None:
    """Use this broker on this node, start the daemon, and sync. Join several URLs with commas."""
    import asyncio

    from relayd.broker import operations
    from relayd.daemon import lifecycle
    from relayd_auth.errors import TimedOut
    from relayd_cli.sync_runner import sync

    node, caller = open_node(), this_caller(team)
    chosen = operations.team_to_set(node, caller)
    request = BrokerRequest(url=url, login=login, check=not no_check)
    operations.set_broker(node, caller, asyncio.run(operations.checked_setting(request)))
    lifecycle.start(node)
    try:
        sync(node, timeout)
    except TimedOut:
        print_stderr("The first sync goes on in the daemon; `relayd sync` waits for it.")
    shown = operations.show_broker(node, caller)
    text = f"This node uses the broker at {', '.join(shown.urls)} for {chosen.name}."
    print_outcome(as_json, shown, text)
    if shown.error:
        print_stderr(f"{shown.error}\n{shown.next_step}")


@broker_command.command("show")
@team_option
@json_option
def show(team: str | None, as_json: bool) -> None:
    """Show the team's broker and its state, but no credentials."""
    from relayd.broker.operations import show_broker

    shown = show_broker(open_node(), this_caller(team))
    if as_json:
        print_json(shown)
        return
    show_brokers([shown])
    if shown.next_step:
        print_stderr(shown.next_step)


@broker_command.command("remove")
@team_option
@json_option
def remove(team: str | None, as_json: bool) -> None:
    """Stop using the team's broker on this node, and forget its credentials."""
    from relayd.broker.operations import remove_broker

    was_set = remove_broker(open_node(), this_caller(team))
    text = "This node no longer uses the broker." if was_set else "No broker was set."
    print_outcome(as_json, {"removed": was_set}, text)
