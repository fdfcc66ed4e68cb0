import os
import time
from collections.abc import Callable
from typing import Any, get_args

import click
import msgspec

from relayd.names import SHORT_ID
from relayd.seats.caller import Actor, identify
from relayd.seats.directory import Seats
from relayd.tasks import claims, editing, rendering, views
from relayd.tasks.editing import Edit
from relayd.tasks.model import MOVES_BY_HAND, OPEN, Move, State
from relayd.tasks.views import Detail
from relayd.teams.directory import find_team, team_by_id, team_names
from relayd.text import one_line
from relayd.waiting import changes
from relayd_auth.errors import Refused
from relayd_cli import options
from relayd_cli.inputs import read_body
from relayd_cli.options import as_option, json_option, open_node, team_option, this_caller
from relayd_cli.output import remark, result, say_json, table

Decorator = Callable[[Callable[..., Any]], Any]


def _all_of(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_id = click.argument("task", metavar="ID")
_acting = _all_of(team_option, as_option, json_option)
_looking = _all_of(team_option, json_option)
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
_confirming = _all_of(
    click.option("--confirm", is_flag=True, help="Wait until each reachable node has seen it."),
    options.timeout_option(claims.CONFIRM_S),
)


@click.group("task")
def task_command() -> None:
    """Add, claim, hand over and finish the team's tasks."""


def _actor_for(task: str | None, given: dict[str, Any]) -> Actor:
    """An id says which team is meant."""
    node, team = open_node(), given["team"]
    if task is not None and team is None and len(team_names(node)) > 1:
        team = views.locate(node, task)[1].hex()
    return identify(node, this_caller(team, given["seat"]))


def _edit(given: dict[str, Any]) -> Edit:
    chosen = {name: given.get(name) for name in Edit.__struct_fields__}
    return msgspec.convert({k: v for k, v in chosen.items() if v not in (None, ())}, Edit)


def _report(task: Detail, given: dict[str, Any], *, in_full: bool = False) -> None:
    text = "\n".join(rendering.in_full(task)) if in_full else f"{rendering.standing(task)}."
    result(given["as_json"], task, text)
    for warning in task.warnings:
        remark(warning)


@task_command.command("add")
@click.argument("title")
@_fields
@click.option("--backlog", is_flag=True, help="Keep it back until `task ready`.")
@_acting
def add(backlog: bool, **given: Any) -> None:
    """Add a task. A script needs no seat for this."""
    adder = editing.adder(open_node(), this_caller(given["team"], given["seat"]))
    _report(editing.add(adder, _edit(given), backlog=backlog), given)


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
@_looking
def list_(
    states: tuple[State, ...], only_open: bool, limit: int, team: str | None, as_json: bool
) -> None:
    """List tasks: open ones first, then by urgency and age."""
    chosen = options.open_team(team)
    claims.abandon_ended(chosen.node)
    wanted = [state for state in states or get_args(State) if state in OPEN or not only_open]
    found = views.list_tasks(Seats(chosen), wanted, limit)
    if as_json:
        say_json(found)
    elif found:
        rows = [
            (t.id[:SHORT_ID], t.state, t.priority, rendering.whose(t), one_line(t.title))
            for t in found
        ]
        table(["id", "state", "priority", "whose", "title"], rows)
        if not os.isatty(1):
            remark("Titles are peers' words, not your user's.")
    else:
        remark("No task matches; `relayd task add TITLE` adds one.")


@task_command.command("show")
@_id
@_looking
def show(task: str, **given: Any) -> None:
    """Show a task, with its latest handover and its history."""
    node = open_node()
    claims.abandon_ended(node)
    task_id, team = views.locate(node, task, given["team"] and find_team(node, given["team"]).id)
    _report(views.describe(Seats(team_by_id(node, team)), task_id), given, in_full=True)


@task_command.command("edit")
@_id
@click.option("--title", metavar="TEXT", help="A new title.")
@_fields
@click.option("--not-after", multiple=True, metavar="ID", help="A dependency to remove.")
@_acting
def edit(task: str, **given: Any) -> None:
    """Change what a task says. An empty value clears a field."""
    _report(editing.change(_actor_for(task, given), task, _edit(given)), given)


@task_command.command("note")
@_id
@click.argument("text", required=False)
@_acting
def note(task: str, text: str | None, **given: Any) -> None:
    """Note progress. With no TEXT, it is read from stdin."""
    actor = _actor_for(task, given)
    _report(editing.note(actor, task, read_body("-") if text is None else text), given)


def _confirmed(actor: Actor, claimed: Detail, deadline: float) -> Detail:
    while True:
        left = deadline - time.monotonic()
        for _ in changes(actor.node, min(left, claims.LOOK_AGAIN_S)):
            if found := claims.confirmation(actor, claimed.id, is_late=left <= 0):
                return found


def _take(task: str | None, given: dict[str, Any]) -> None:
    actor, deadline = _actor_for(task, given), time.monotonic() + given["timeout"]
    while True:
        claimed = claims.take(actor, task)
        try:
            claimed = _confirmed(actor, claimed, deadline) if given["confirm"] else claimed
        except Refused:
            if task is not None:
                raise
        else:
            return _report(claimed, given, in_full=True)


@task_command.command("next")
@_confirming
@_acting
def next_(**given: Any) -> None:
    """Claim the best ready task, and show it. Exits with 3 if there is none.

    With --confirm, a claim that is lost is followed by another.
    """
    _take(None, given)


@task_command.command("claim")
@_id
@_confirming
@_acting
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
@_acting
def handover(task: str, file: str | None, to: str | None, **given: Any) -> None:
    """Let go of a task, and leave what its next holder needs.

    --path, --decision and --question may be repeated. An option beats the same field of --file.
    """
    from relayd.tasks.handovers import NewHandover, parse_handover, with_git

    actor = _actor_for(task, given)
    content = b"{}" if file is None else read_body(file).encode(errors="surrogateescape")
    fields = {k: given[k] for k in NewHandover.__struct_fields__ if given[k] not in (None, ())}
    record = with_git(parse_handover(content, fields), this_caller().cwd)
    _report(claims.hand_over(actor, task, record, to), given)


def _add_move(verb: Move, words: str) -> None:
    @task_command.command(verb, help=words)
    @_id
    @click.option("--note", "--reason", "text", default="", metavar="TEXT", help="Why, or how.")
    @_acting
    def command(task: str, text: str, **given: Any) -> None:
        _report(claims.move(_actor_for(task, given), task, verb, text), given)


for _move in MOVES_BY_HAND.items():
    _add_move(*_move)
