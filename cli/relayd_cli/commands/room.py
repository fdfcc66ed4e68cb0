"""The `room` commands create, join, read and post to rooms."""

import os
from collections.abc import Callable
from typing import Any

import click

from relayd.common.names import SHORT_ID
from relayd.common.text import pluralize
from relayd.mail.messages import follow
from relayd.rooms import operations, posts
from relayd.rooms.events import Wake
from relayd.rooms.requests import FileRequest, JoinRoomRequest, NewRoom, PostRequest, RoomPin
from relayd_auth.errors import BadInput
from relayd_cli import options
from relayd_cli.attaching import upload
from relayd_cli.inputs import read_body
from relayd_cli.options import (
    as_option,
    json_option,
    open_named_room,
    open_node,
    team_option,
    this_caller,
)
from relayd_cli.output import (
    print_json,
    print_line,
    print_outcome,
    print_stderr,
    print_table,
    print_value,
)
from relayd_cli.views.mail import format_message, show_messages, show_retraction


@click.group("room")
def room_command() -> None:
    """Talk in rooms: conversations that people and agents share.

    ROOM is a name, an id or the start of one. An id alone chooses the team.
    """


def _with_seat(command: Callable[..., Any]) -> Any:
    return team_option(as_option(json_option(command)))


def _with_no_seat(command: Callable[..., Any]) -> Any:
    return team_option(json_option(command))


@room_command.command("create")
@click.argument("name")
@_with_no_seat
def create(name: str, team: str | None, as_json: bool) -> None:
    """Open a room, and print its id. Safe to repeat."""
    room = operations.create(open_node(), this_caller(team), NewRoom(name=name))
    print_outcome(as_json, room, room.id[:SHORT_ID])


@room_command.command("list")
@_with_no_seat
def list_(team: str | None, as_json: bool) -> None:
    """List the rooms of every team, or of one, and who is in them."""
    listed = operations.list_rooms(open_node(), this_caller(team), every_team=not team)
    if as_json:
        print_json(listed)
    elif listed:
        rows = [(r.id[:SHORT_ID], r.name, r.team, ", ".join(map(str, r.members))) for r in listed]
        print_table(["id", "room", "team", "members"], rows)
    else:
        print_stderr("No room yet; `relayd room create NAME` opens one.")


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
    request = JoinRoomRequest(wake=wake)
    actor, found = operations.join(open_node(), this_caller(team, seat), room, request)
    text = f"{actor.address} is in {found.name}; run `relayd room read {found.id[:SHORT_ID]}`."
    print_outcome(as_json, found, text)


@room_command.command("leave")
@click.argument("room")
@_with_seat
def leave(room: str, team: str | None, seat: str | None, as_json: bool) -> None:
    """Leave a room. Only a mention by name then wakes this seat."""
    actor, found = operations.leave(open_node(), this_caller(team, seat), room)
    print_outcome(as_json, found, f"{actor.address} left {found.name}.")


@room_command.command("post")
@click.argument("room")
@click.argument("body", required=False)
@options.request_options(PostRequest)
@options.attach_option
@click.option("--file", type=click.Path(readable=False), help="Take the body from a file.")
@_with_seat
def post(
    room: str,
    body: str | None,
    file: str | None,
    attach: tuple[str, ...],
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
    node, caller = open_node(), this_caller(team, seat)
    if body is None or attach:
        operations.actor_and_room(node, caller, room)  # refuse before anything is typed or copied
    if body is None:
        body = "" if attach and file is None and os.isatty(0) else read_body(file or "-")
    more["attach"] = upload(node, attach)
    sent = operations.post(node, caller, room, PostRequest(body=body, **more))
    print_outcome(as_json, sent, posts.confirmation(sent))
    for warning in sent.warnings:
        print_stderr(warning)


@room_command.command("read")
@click.argument("room")
@options.limit_option(0)
@_with_seat
def read(room: str, limit: int, team: str | None, seat: str | None, as_json: bool) -> None:
    """Print the posts that this seat has not seen, and mark just those."""
    actor, found, page = operations.read(open_node(), this_caller(team, seat), room, limit)
    show_messages(page.messages, as_json)
    posts.mark_seen(actor, found, page)
    if page.remaining:
        print_stderr(f"{pluralize(page.remaining, 'post')} remaining; run this again.")
    elif not page.messages and not as_json:
        print_stderr("No new post.")


@room_command.command("history")
@click.argument("room")
@options.limit_option(20)
@click.option("--before", metavar="ID", help="Only posts before this one.")
@_with_no_seat
def history(room: str, limit: int, before: str | None, team: str | None, as_json: bool) -> None:
    """Show the latest posts, oldest first. Takes no seat, and marks nothing."""
    show_messages(operations.history(open_node(), this_caller(team), room, limit, before), as_json)


@room_command.command("watch")
@click.argument("room")
@_with_no_seat
def watch(room: str, team: str | None, as_json: bool) -> None:
    """Stream posts as they arrive. Takes no seat, and marks nothing."""
    node, found = open_named_room(room, team)
    cursor = node.last_pos()
    print_stderr(f"Watching {found.name}.")
    for message in follow(node, found.team, cursor, found.pos, retracted=show_retraction):
        print_json(message) if as_json else print_line(format_message(message))


def _set_pin(room: str, name: str, team: str | None, as_json: bool, *, pinned: bool) -> None:
    found = operations.pin(open_node(), this_caller(team), room, RoomPin(seat=name, pinned=pinned))
    text = f"{name} is {'' if pinned else 'not '}pinned in {found.name}."
    print_outcome(as_json, found, text)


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
@options.request_options(FileRequest)
@_with_no_seat
def file_(room: str, team: str | None, as_json: bool, **given: Any) -> None:
    """Bring the room's Markdown file up to date, and print its path."""
    file = operations.write_file(open_node(), this_caller(team), room, FileRequest(**given))
    print_value(as_json, file, file.path)
