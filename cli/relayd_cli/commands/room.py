from collections.abc import Callable
from typing import Any

import click

from relayd.mail.messages import follow
from relayd.names import SHORT_ID, short_id
from relayd.rooms import directory, files, talking
from relayd.rooms.directory import Room
from relayd.rooms.events import Wake
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.teams.directory import team_by_id
from relayd.text import counted
from relayd_auth.errors import BadInput
from relayd_cli import options
from relayd_cli.inputs import read_body
from relayd_cli.options import as_option, json_option, open_named_room, team_option
from relayd_cli.output import remark, result, say, say_json, table
from relayd_cli.views.mail import in_full, show_messages


@click.group("room")
def room_command() -> None:
    """Talk in rooms: conversations that people and agents share.

    ROOM is a name, an id or the start of one. An id alone chooses the team.
    """


def _with_seat(command: Callable[..., Any]) -> Any:
    return team_option(as_option(json_option(command)))


def _with_no_seat(command: Callable[..., Any]) -> Any:
    return team_option(json_option(command))


def _enter(room: str, team: str | None, seat: str | None) -> tuple[Actor, Room]:
    return talking.enter(options.open_node(), options.this_caller(team, seat), room)


@room_command.command("create")
@click.argument("name")
@_with_no_seat
def create(name: str, team: str | None, as_json: bool) -> None:
    """Open a room, and print its id. Safe to repeat."""
    chosen = options.open_team(team)
    room = directory.open_room(chosen, name)
    result(as_json, directory.describe(chosen.node, room), short_id(room.id))
    files.catch_up(chosen.node, remark)


@room_command.command("list")
@_with_no_seat
def list_(team: str | None, as_json: bool) -> None:
    """List the rooms of every team, or of one, and who is in them."""
    node = options.open_node()
    listed = directory.list_rooms(node, options.open_team(team).id if team else None)
    if as_json:
        say_json(listed)
    elif listed:
        rows = [(r.id[:SHORT_ID], r.name, r.team, ", ".join(map(str, r.members))) for r in listed]
        table(["id", "room", "team", "members"], rows)
    else:
        remark("No room yet; `relayd room create NAME` opens one.")


@room_command.command("join")
@click.argument("room")
@click.option(
    "--wake",
    type=click.Choice(["all", "mentions"], case_sensitive=False),
    help="Which of the agents' posts wake this seat. [default: mentions]",
)
@_with_seat
def join(room: str, wake: Wake | None, team: str | None, seat: str | None, as_json: bool) -> None:
    """Join a room. Repeat it to change --wake."""
    actor, found = _enter(room, team, seat)
    talking.join(actor, found, wake)
    text = f"{actor.address} is in {found.name}; run `relayd room read {short_id(found.id)}`."
    result(as_json, directory.describe(actor.node, found), text)


@room_command.command("leave")
@click.argument("room")
@_with_seat
def leave(room: str, team: str | None, seat: str | None, as_json: bool) -> None:
    """Leave a room. Only a mention by name then wakes this seat."""
    actor, found = _enter(room, team, seat)
    talking.leave(actor, found)
    result(as_json, directory.describe(actor.node, found), f"{actor.address} left {found.name}.")


@room_command.command("post")
@click.argument("room")
@click.argument("body", required=False)
@click.option("--reply-to", metavar="ID", help="The post that this answers.")
@click.option("--key", metavar="KEY", help="The same key from the same seat posts only once.")
@click.option("--file", type=click.Path(readable=False), help="Take the body from a file.")
@_with_seat
def post(
    room: str,
    body: str | None,
    file: str | None,
    team: str | None,
    seat: str | None,
    as_json: bool,
    **more: Any,
) -> None:
    """Post in a room, and join it. @NAME and @TAG wake those seats.

    With no BODY or --file, the body is read from stdin.
    """
    if body is not None and file is not None:
        raise BadInput("A post has one body.", "Give BODY or --file.")
    actor, found = _enter(room, team, seat)
    sent = talking.post(actor, found, read_body(file or "-") if body is None else body, **more)
    result(as_json, sent, talking.in_words(sent))
    for warning in sent.warnings:
        remark(warning)
    files.catch_up(actor.node, remark)


@room_command.command("read")
@click.argument("room")
@options.limit_option(0)
@_with_seat
def read(room: str, limit: int, team: str | None, seat: str | None, as_json: bool) -> None:
    """Print the posts that this seat has not seen, and mark just those."""
    actor, found = _enter(room, team, seat)
    page = talking.unseen(actor, found, limit)
    show_messages(page.posts, as_json)
    talking.mark_seen(actor, found, page)
    if page.remaining:
        remark(f"{counted(page.remaining, 'post')} remaining; run this again.")
    elif not page.posts and not as_json:
        remark("No new post.")


@room_command.command("history")
@click.argument("room")
@options.limit_option(20)
@click.option("--before", metavar="ID", help="Only what precedes this post.")
@_with_no_seat
def history(room: str, limit: int, before: str | None, team: str | None, as_json: bool) -> None:
    """Show the latest posts, oldest first. Takes no seat, and marks nothing."""
    show_messages(talking.latest(*open_named_room(room, team), limit, before), as_json)


@room_command.command("watch")
@click.argument("room")
@_with_no_seat
def watch(room: str, team: str | None, as_json: bool) -> None:
    """Stream posts as they arrive. Takes no seat, and marks nothing."""
    node, found = open_named_room(room, team)
    cursor = node.last_pos()
    remark(f"Watching {found.name}.")
    for message in follow(node, found.team, cursor, found.pos):
        say_json(message) if as_json else say(in_full(message))


def _set_pin(room: str, name: str, team: str | None, as_json: bool, *, pinned: bool) -> None:
    node, found = open_named_room(room, team)
    seats = Seats(team_by_id(node, found.team))
    directory.pin(seats, found, seats.find(name), pinned=pinned)
    text = f"{name} is {'' if pinned else 'not '}pinned in {found.name}."
    result(as_json, directory.describe(node, found), text)


@room_command.command("pin")
@click.argument("room")
@click.argument("name", metavar="SEAT", shell_complete=options.complete_seat)
@_with_no_seat
def pin(room: str, name: str, team: str | None, as_json: bool) -> None:
    """Keep a launched agent running with no browser watching."""
    _set_pin(room, name, team, as_json, pinned=True)


@room_command.command("unpin")
@click.argument("room")
@click.argument("name", metavar="SEAT", shell_complete=options.complete_seat)
@_with_no_seat
def unpin(room: str, name: str, team: str | None, as_json: bool) -> None:
    """Let a launched agent stop when no browser watches."""
    _set_pin(room, name, team, as_json, pinned=False)


@room_command.command("file")
@click.argument("room")
@click.option("--anew", is_flag=True, help="Make it again from the log.")
@_with_no_seat
def file_(room: str, anew: bool, team: str | None, as_json: bool) -> None:
    """Bring the room's Markdown file up to date, and print its path."""
    path = files.write_file(*open_named_room(room, team), anew=anew)
    result(as_json, {"path": path}, path)
