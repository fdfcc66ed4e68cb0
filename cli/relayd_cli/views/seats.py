"""This module shows seats as a table: what each agent is doing, for how long, and on which task."""

from relayd.common.names import SHORT_ID
from relayd.common.times import format_since
from relayd.status.model import SeatStatus
from relayd_cli.output import print_table

_TITLE_CHARACTERS = 40
_SHOWN_IF_USED = ("harness", "task", "detail")


def show_seats(seats: list[SeatStatus], *, verbose: bool = False) -> None:
    rows = [_row(seat, verbose) for seat in seats]
    headings = [h for h in rows[0] if h not in _SHOWN_IF_USED or any(row[h] for row in rows)]
    styles = ["red" if _state(seat) == "broken" else "" for seat in seats]
    print_table(headings, ([row[heading] for heading in headings] for row in rows), styles)


def _row(seat: SeatStatus, verbose: bool) -> dict[str, object]:
    state = _state(seat)
    if seat.state == "not_here":
        state = f"{state}, not_here"
    return {
        "seat": " ".join([seat.name, *(f"@{tag}" for tag in seat.tags)]),
        "node": seat.node,
        "harness": seat.harness,
        "state": state,
        "for": seat.since and format_since(seat.since).removesuffix(" ago"),
        "task": _tasks(seat),
        "unread": seat.unread,
        **({"route": seat.route, "detail": seat.reason} if verbose else {"detail": seat.concern}),
    }


def _state(seat: SeatStatus) -> str:
    if not seat.reachable:
        return "unreachable"
    if seat.person:
        return "person"
    state = seat.last_state or seat.state
    return (seat.presence or "running") if state == "here" else state


def _tasks(seat: SeatStatus) -> str:
    if not seat.tasks:
        return ""
    task, more = seat.tasks[0], len(seat.tasks) - 1
    title = task.title
    if len(title) > _TITLE_CHARACTERS:
        title = title[: _TITLE_CHARACTERS - 1] + "…"
    blocked = " (blocked)" * (task.state == "blocked")
    return f"{task.id[:SHORT_ID]} {title}{blocked}" + f" and {more} more" * bool(more)
