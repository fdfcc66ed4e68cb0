"""The `schedule` commands send mail later, once or repeatedly."""

from typing import Any

import click

from relayd.common.times import local_time
from relayd.schedules import operations
from relayd.schedules.requests import NewSchedule
from relayd_auth.errors import BadInput
from relayd_cli.inputs import read_body
from relayd_cli.options import (
    as_option,
    complete_seat,
    json_option,
    open_node,
    request_options,
    team_option,
    this_caller,
)
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table


@click.group("schedule")
def schedule_command() -> None:
    """Send mail later, once or repeatedly."""


@schedule_command.command("add")
@click.argument("to", shell_complete=complete_seat)
@click.argument("body", required=False)
@click.option("--in", "delay", metavar="TIME", help="Once, after a time such as 20m.")
@request_options(NewSchedule, "delay")
@click.option("--file", type=click.Path(readable=False), help="Take the body from it; - is stdin.")
@team_option
@as_option
@json_option
def add(
    body: str | None,
    file: str | None,
    team: str | None,
    seat: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Schedule a message to seats and @tags. Give one of --in, --at and --cron."""
    if (body is None) == (file is None):
        raise BadInput("A schedule needs one body.", "Give BODY or --file.")
    request = NewSchedule(body=read_body(file) if file else body or "", **given)
    added = operations.add(open_node(), this_caller(team, seat), request)
    print_outcome(as_json, added, f"Scheduled {operations.describe(added)}")
    for warning in added.warnings:
        print_stderr(warning)


@schedule_command.command("list")
@team_option
@as_option
@json_option
def list_(team: str | None, seat: str | None, as_json: bool) -> None:
    """List this node's schedules, soonest first. A seat sees only its own."""
    node = open_node()
    found = operations.list_schedules(node, this_caller(team, seat))
    if as_json:
        print_json(found)
    elif found:
        rows = [
            (
                *(each.id, each.team, each.sender, ", ".join(each.to)),
                local_time(each.next_at) if each.next_at else "never",
                f"{each.cron} ({each.timezone or 'local time'})" if each.cron else "no",
                each.subject,
            )
            for each in found
        ]
        print_table(["id", "team", "from", "to", "next", "repeats", "subject"], rows)
    else:
        print_stderr("Nothing is scheduled.")
    failures = [f"{each.id} was not sent: {each.failure}" for each in found if each.failure]
    for remark in (*failures, *(operations.daemon_warnings(node) if found else ())):
        print_stderr(remark)


@schedule_command.command("remove")
@click.argument("schedule", metavar="ID")
@team_option
@as_option
@json_option
def remove(schedule: str, team: str | None, seat: str | None, as_json: bool) -> None:
    """Remove a schedule. Mail that it has sent stays."""
    removed = operations.remove(open_node(), this_caller(team, seat), schedule)
    print_outcome(as_json, removed, f"Removed the schedule {removed.id}.")
