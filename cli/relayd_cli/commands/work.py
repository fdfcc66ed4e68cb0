"""The `work` command runs a program for each message that a seat gets."""

from typing import Any

import click

from relayd.common.text import pluralize
from relayd.workers.options import (
    DEFAULT_ATTEMPTS,
    DEFAULT_GRACE_S,
    DEFAULT_RETRY_DELAY_S,
    MAX_ATTEMPTS,
    WorkerOptions,
)
from relayd_auth.errors import BadInput
from relayd_cli.options import (
    Duration,
    complete_seat,
    open_node,
    open_team,
    team_option,
    this_caller,
)
from relayd_cli.output import print_outcome, print_stderr


@click.command("work", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, metavar="-- COMMAND...")
@click.option(
    "--name", required=True, metavar="SEAT", shell_complete=complete_seat, help="Its seat."
)
@click.option("--takeover", is_flag=True, help="Take the seat from whoever holds it.")
@click.option(
    "--attempts",
    type=click.IntRange(1, MAX_ATTEMPTS),
    default=DEFAULT_ATTEMPTS,
    metavar="N",
    help=f"Set a message aside after N failed runs. [default: {DEFAULT_ATTEMPTS}]",
)
@click.option(
    "--retry-delay",
    type=Duration(),
    default=DEFAULT_RETRY_DELAY_S,
    metavar="S",
    help=f"The pause after a first failure; it doubles. [default: {DEFAULT_RETRY_DELAY_S}]",
)
@click.option("--timeout", type=Duration(), metavar="S", help="End a longer run, as a failure.")
@click.option(
    "--grace",
    type=Duration(),
    default=DEFAULT_GRACE_S,
    metavar="S",
    help=f"On SIGTERM, how long a run may go on. [default: {DEFAULT_GRACE_S}]",
)
@click.option("--retry", metavar="ID", help="Offer a set-aside message again, or `all`; then exit.")
@click.option("--drop", metavar="ID", help="Acknowledge one with no run, or `all`; then exit.")
@team_option
@click.option("--json", "as_json", is_flag=True, help="Give the whole message on stdin, as JSON.")
def work_command(
    name: str, takeover: bool, retry: str | None, drop: str | None, team: str | None, **job: Any
) -> None:
    """Hold a seat, and run COMMAND once for each message.

    The body is on stdin; RELAYD_MESSAGE_ID, RELAYD_FROM and RELAYD_SUBJECT are set. Exit code 0
    acknowledges the message. After any other it is offered again, and in the end set aside.
    """
    from relayd.workers import attempts, loop

    if sum(map(bool, (job["command"], retry, drop))) != 1:
        raise BadInput(
            "Give a command, or --retry, or --drop.", "Run: relayd work --name SEAT -- COMMAND..."
        )
    if which := retry or drop:
        ids = attempts.retry_or_drop(open_node(), this_caller(team), name, which, retry=bool(retry))
        text = f"{'Queued' if retry else 'Dropped'} {pluralize(len(ids), 'message')}."
        print_outcome(job["as_json"], {"retried" if retry else "dropped": ids}, text)
    else:
        loop.run_worker(
            open_team(team), name, WorkerOptions(**job), print_stderr, takeover=takeover
        )
