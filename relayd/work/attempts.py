"""The runs that a worker has begun and not brought to success. They stay on this node."""

from collections.abc import Iterator

import msgspec

from relayd.mail.messages import locate_in
from relayd.mail.receipts import mark
from relayd.mail.tables import State
from relayd.names import short_id
from relayd.node import Node
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import local_seat
from relayd.seats.processes import Process
from relayd.teams.directory import Team
from relayd.text import counted
from relayd_auth.errors import NotFound

TABLES = """
CREATE TABLE work_attempts (
    team BLOB NOT NULL, seat TEXT NOT NULL, message BLOB NOT NULL, attempts BLOB NOT NULL,
    PRIMARY KEY (team, seat, message)
) WITHOUT ROWID;
"""
ALL = "all"


class Attempts(msgspec.Struct):
    message: bytes
    pos: int
    count: int = 0
    failure: str = ""  # how the last one ended
    running: Process | None = None
    set_aside: bool = False


def unfinished(seats: Seats, seat: Seat) -> list[Attempts]:
    """In order of arrival. Being read does not finish a message; being acknowledged does."""
    rows = seats.team.node.db.rows(
        "SELECT attempts, d.node FROM work_attempts w CROSS JOIN events ON id = message"
        " CROSS JOIN deliveries d ON d.pos = events.pos AND d.seat = w.seat"
        " WHERE w.team = ? AND w.seat = ? AND state < ? ORDER BY d.pos",
        *(seats.team.id, seat.name, State.acked),
    )
    ours = dict.fromkeys(packed for packed, node in rows if node in seats.feeding(seat))
    return [msgspec.msgpack.decode(packed, type=Attempts) for packed in ours]


def save(node: Node, team: bytes, seat: str, attempts: Attempts) -> None:
    with node.transaction():
        row = (team, seat, attempts.message, msgspec.msgpack.encode(attempts))
        node.db.run("REPLACE INTO work_attempts VALUES (?, ?, ?, ?)", *row)


def finish(seats: Seats, seat: Seat, message: bytes) -> None:
    node = seats.team.node
    with node.transaction():
        mark(seats, seat, State.acked, [message])
        node.db.run(
            "DELETE FROM work_attempts WHERE team = ? AND seat = ? AND message = ?",
            *(seats.team.id, seat.name, message),
        )


def settle(team: Team, name: str, prefix: str, *, retry: bool) -> list[str]:
    """Offer set-aside mail anew, or acknowledge it with no run. `prefix` is an id, or ALL."""
    node = team.node
    with node.transaction():
        seats = Seats(team)
        seat = local_seat(seats, name)
        only = None if prefix.lower() == ALL else locate_in(team, prefix).id
        chosen = [a for a in unfinished(seats, seat) if a.set_aside and only in (None, a.message)]
        if not chosen:
            raise NotFound(
                f"{seat.name} has not set {'that' if only else 'any'} message aside.",
                "`relayd status --problems` shows those that were.",
            )
        for each in chosen:
            if retry:
                save(node, team.id, seat.name, Attempts(each.message, each.pos))
            else:
                finish(seats, seat, each.message)
    return [each.message.hex() for each in chosen]


def set_aside_problems(seats: Seats) -> Iterator[tuple[str, str]]:
    team = seats.team
    query = "SELECT DISTINCT seat FROM work_attempts WHERE team = ?"
    for name in team.node.db.column(query, team.id):
        seat = seats.get(name, team.node.me)
        if seat and seat.is_open and (found := [a for a in unfinished(seats, seat) if a.set_aside]):
            yield (
                f"The worker {name} set {counted(len(found), 'message')} aside. On the last, "
                f"{short_id(found[-1].message)}, its command {found[-1].failure}.",
                f"Mend the cause, then run `{retry_command(team, name, ALL)}`; --drop gives up.",
            )


def retry_command(team: Team, seat: str, which: str) -> str:
    return f"relayd work --team {team.name} --name {seat} --retry {which}"
