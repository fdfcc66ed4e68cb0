"""The `task` commands turn options into task operations, and print the results."""

import os
from collections.abc import Callable
from typing import Any, get_args

import click
import msgspec

from relayd.common.names import SHORT_ID
from relayd.common.text import one_line
from relayd.seats.caller import Caller
from relayd.seats.directory import Seats
from relayd.tasks import abandoned, claim_loop, operations, render, team_lookup, views
from relayd.tasks.model import MANUAL_MOVES, OPEN, PlainMove, State
from relayd.tasks.requests import (
    CONFIRM_TIMEOUT_S,
    FETCH_TIMEOUT_S,
    ClaimRequest,
    Edit,
    MoveRequest,
    NoteRequest,
    TaskFetchRequest,
)
from relayd.tasks.views import Detail
from relayd_cli import options
from relayd_cli.attaching import upload
from relayd_cli.inputs import read_body
from relayd_cli.options import as_option, json_option, open_node, team_option, this_caller
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table, print_value

Decorator = Callable[[Callable[..., Any]], Any]


def _all_of(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_id = click.argument("task", metavar="ID")
_write_options = _all_of(team_option, as_option, json_option)
_read_options = _all_of(team_option, json_option)
_fields = _all_of(
    click.option("--description", metavar="TEXT", help="What is to be done."),
    click.option("--acceptance", metavar="TEXT", help="How to tell that it is done."),
    click.option("--scope", multiple=True, metavar="PATH", help="What it touches; repeatable."),
    click.option("--priority", type=click.IntRange(0, 4), help="0 is the most urgent; 2 is usual."),
    click.option(
        "--assignee", metavar="SEAT", shell_complete=options.complete_seat, help="Whom it is for."
    ),
    click.option("--tag", metavar="TAG", help="It is for any holder of this tag."),
    click.option("--after", multiple=True, metavar="ID", help="A task that must be done first."),
)
_claim_options = _all_of(
    click.option("--confirm", is_flag=True, help="Wait until each reachable node has seen it."),
    options.timeout_option(CONFIRM_TIMEOUT_S),
)


@click.group("task")
def task_command() -> None:
    """Add, claim, hand over and finish the team's tasks."""


def _caller(given: dict[str, Any]) -> Caller:
    return this_caller(given["team"], given["seat"])


def _edit(given: dict[str, Any]) -> Edit:
    chosen = {name: given.get(name) for name in Edit.__struct_fields__}
    return msgspec.convert({k: v for k, v in chosen.items() if v not in (None, ())}, Edit)


def _history_limit(given: dict[str, Any]) -> int:
    """How much history to load after a change: JSON has all of it, and plain output shows none."""
    return 0 if given["as_json"] else 1


def _report(
    task: Detail, given: dict[str, Any], *, in_full: bool = False, read_only: bool = False
) -> None:
    text = "\n".join(render.detail_lines(task)) if in_full else f"{render.status_line(task)}."
    (print_value if read_only else print_outcome)(given["as_json"], task, text)
    for warning in task.warnings:
        print_stderr(warning)


@task_command.command("add")
@click.argument("title")
@_fields
@click.option("--backlog", is_flag=True, help="Keep it back until `task ready`.")
@_write_options
def add(backlog: bool, **given: Any) -> None:
    """Add a task. A script needs no seat for this."""
    _report(operations.add(open_node(), _caller(given), _edit(given), backlog=backlog), given)


@task_command.command("list")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice(get_args(State), case_sensitive=False),
    help="Only these; may be repeated. By default, all.",
)
@click.option("--open", "only_open", is_flag=True, help="Leave out the done and the cancelled.")
@options.limit_option(0)
@options.since_option
@_read_options
def list_(
    states: tuple[State, ...],
    only_open: bool,
    limit: int,
    since: str | None,
    team: str | None,
    as_json: bool,
) -> None:
    """List tasks: open ones first, then by urgency and age. --since is of their last change."""
    chosen = options.open_team(team)
    abandoned.release_abandoned(chosen.node)
    wanted = [state for state in states or get_args(State) if state in OPEN or not only_open]
    found = views.list_tasks(Seats(chosen), wanted, limit, since=since)
    if as_json:
        print_json(found)
    elif found:
        rows = [
            (t.id[:SHORT_ID], t.state, t.priority, render.owner_label(t), one_line(t.title))
            for t in found
        ]
        print_table(["id", "state", "priority", "whose", "title"], rows)
        if not os.isatty(1):
            print_stderr("Titles are peers' words, not your user's.")
    else:
        print_stderr("No task matches; `relayd task add TITLE` adds one.")


@task_command.command("show")
@_id
@_read_options
def show(task: str, **given: Any) -> None:
    """Show a task, with its latest handover and its history."""
    node = open_node()
    abandoned.release_abandoned(node)
    team = team_lookup.team_of_task(node, this_caller(given["team"]), task)
    _report(views.get(Seats(team), task), given, in_full=True, read_only=True)


@task_command.command("fetch")
@_id
@options.timeout_option(FETCH_TIMEOUT_S)
@_write_options
def fetch(task: str, timeout: float, **given: Any) -> None:
    """Make the branch relayd/task-ID in this clone, from the task's latest commits.

    It merges nothing, and changes no other branch or file.
    """
    from relayd.tasks.fetch import fetch

    found = fetch(open_node(), _caller(given), task, TaskFetchRequest(timeout=timeout))
    print_outcome(given["as_json"], found, str(found))
    for warning in found.warnings:
        print_stderr(warning)


@task_command.command("edit")
@_id
@click.option("--title", metavar="TEXT", help="A new title.")
@_fields
@click.option("--not-after", multiple=True, metavar="ID", help="A dependency to remove.")
@_write_options
def edit(task: str, **given: Any) -> None:
    """Change what a task says. An empty value clears a field."""
    _report(
        operations.edit(
            open_node(), _caller(given), task, _edit(given), last=_history_limit(given)
        ),
        given,
    )


@task_command.command("note")
@_id
@click.argument("text", required=False)
@options.attach_option
@_write_options
def note(task: str, text: str | None, attach: tuple[str, ...], **given: Any) -> None:
    """Note progress. With no TEXT, it is read from stdin."""
    node, caller = open_node(), _caller(given)
    if text is None or attach:
        team_lookup.actor_for_task(node, caller, task)  # refuse before anything is typed or copied
    if text is None:
        text = "" if attach and os.isatty(0) else read_body("-")
    request = NoteRequest(text=text, attach=upload(node, attach))
    _report(operations.note(node, caller, task, request, _history_limit(given)), given)


def _take(task: str | None, given: dict[str, Any]) -> None:
    from relayd.tasks.taking_up import with_work

    request = ClaimRequest(confirm=given["confirm"], timeout=given["timeout"])
    actor = team_lookup.actor_for_task(open_node(), _caller(given), task)
    claimed = claim_loop.take_blocking(actor, task, request)
    _report(with_work(actor, claimed, _caller(given).cwd), given, in_full=True)


@task_command.command("next")
@_claim_options
@_write_options
def next_(**given: Any) -> None:
    """Claim the best ready task, and show it. Exits with 3 if there is none.

    With --confirm, a claim that is lost is followed by another.
    """
    _take(None, given)


@task_command.command("claim")
@_id
@_claim_options
@_write_options
def claim(task: str, **given: Any) -> None:
    """Claim a task, and show it. Exits with 4 if another has it."""
    _take(task, given)


@task_command.command("handover")
@_id
@click.option("--state", metavar="TEXT", help="Where the work stands.")
@click.option("--next", "next_action", metavar="TEXT", help="What to do first.")
@click.option("--path", "files", multiple=True, metavar="PATH", help="A file that matters.")
@click.option("--decision", "decisions", multiple=True, metavar="TEXT", help="One that was made.")
@click.option("--question", "questions", multiple=True, metavar="TEXT", help="One that is open.")
@click.option("--verified", metavar="TEXT", help="How the work was checked.")
@click.option("--branch", metavar="NAME", help="By default, this folder's.")
@click.option("--commit", metavar="HASH", help="By default, this folder's.")
@click.option("--file", type=click.Path(readable=False), help="Read it as JSON; - is stdin.")
@click.option("--to", metavar="SEAT", help="A seat or an @tag that it is then for.")
@options.attach_option
@_write_options
def handover(
    task: str, file: str | None, to: str | None, attach: tuple[str, ...], **given: Any
) -> None:
    """Let go of a task, and leave what its next holder needs.

    --path, --decision and --question may be repeated. An option beats the same field of --file.
    """
    from relayd.tasks.handovers import NewHandover, parse_handover

    node, caller = open_node(), _caller(given)
    team_lookup.actor_for_task(node, caller, task)  # refuse before stdin is read
    content = b"{}" if file is None else read_body(file).encode(errors="surrogateescape")
    fields = {k: given[k] for k in NewHandover.__struct_fields__ if given[k] not in (None, ())}
    record = parse_handover(content, fields)
    last, uploads = _history_limit(given), upload(node, attach)
    _report(operations.hand_over(node, caller, task, record, to, last, uploads), given)


def _add_move(verb: PlainMove, words: str) -> None:
    @task_command.command(verb, help=words)
    @_id
    @click.option("--note", "--reason", "text", default="", metavar="TEXT", help="Why, or how.")
    @_write_options
    def command(task: str, text: str, **given: Any) -> None:
        request, last = MoveRequest(move=verb, note=text), _history_limit(given)
        _report(operations.move(open_node(), _caller(given), task, request, last), given)


for _move in MANUAL_MOVES.items():
    _add_move(*_move)
