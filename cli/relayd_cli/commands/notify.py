"""The `notify` commands check how this node announces what waits for a person."""

import click

from relayd_cli.options import json_option, open_node, this_caller
from relayd_cli.output import print_outcome
from relayd_cli.views.status import format_problem


@click.group("notify")
def notify_command() -> None:
    """Check how this node announces what waits for you."""


@notify_command.command("test")
@json_option
def send_test_command(as_json: bool) -> int:
    """Send a test announcement to each destination. Exit with 1 if any fails."""
    from relayd.announce.trial import send_test

    result = send_test(open_node(), this_caller())
    lines = [*(f"Sent to {name}." for name in result.sent), *map(format_problem, result.problems)]
    print_outcome(as_json, result, "\n".join(lines))
    return int(bool(result.problems))
