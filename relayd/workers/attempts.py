"""This module holds the runs that a worker has begun and not brought to success.

They stay on this node.
"""

from collections.abc import Iterator

import msgspec

from relayd.common.names import short_id
from relayd.common.text import pluralize
from relayd.mail.messages import locate_in
from relayd.mail.receipts import mark
from relayd.mail.tables import DeliveryState
from relayd.mail.team_lookup import team_of_message
from relayd.seats.caller import Caller, team_of_own_seat
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import local_seat
from relayd.store.node import Node
from relayd.system.process_tree import Process
from relayd.teams.directory import Team
from relayd_auth.errors import NotFound

TABLES = """
CREATE TABLE work_attempts (
    team BLOB NOT NULL, seat TEXT NOT NULL, message BLOB NOT NULL, attempts BLOB NOT NULL,
    PRIMARY KEY (team, seat, message)
) WITHOUT ROWID;
"""
ALL = "all"
# Of a message and its delivery, given the time now.
_PENDING = (
    f"state < {DeliveryState.acked:d} AND NOT withdrawn AND NOT after_removal"
    " AND coalesce(expires_ms > ?, 1)"
)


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
        " CROSS JOIN messages m ON m.pos = events.pos"
        " CROSS JOIN deliveries d ON d.pos = events.pos AND d.seat = w.seat"
        f" WHERE w.team = ? AND w.seat = ? AND {_PENDING} ORDER BY d.pos",
        *(seats.team.id, seat.name, seats.team.node.now_ms()),
    )
    sources = seats.source_nodes(seat)
    ours = dict.fromkeys(packed for packed, node in rows if node in sources)
    return [msgspec.msgpack.decode(packed, type=Attempts) for packed in ours]


def is_pending(node: Node, seat: Seat, pos: int) -> bool:
    query = "SELECT 1 FROM deliveries JOIN messages USING (pos) WHERE pos = ? AND seat = ?"
    return bool(node.db.value(f"{query} AND {_PENDING}", pos, seat.name, node.now_ms()))


def orphaned_runs(node: Node, team: bytes, seat: str) -> list[Process]:
    """The runs of a worker that was killed, even for mail that has been withdrawn since."""
    query = "SELECT attempts FROM work_attempts WHERE team = ? AND seat = ?"
    rows = node.db.column(query, team, seat)
    return [run for row in rows if (run := msgspec.msgpack.decode(row, type=Attempts).running)]


def save(node: Node, team: bytes, seat: str, attempts: Attempts) -> None:
    with node.transaction():
        row = (team, seat, attempts.message, msgspec.msgpack.encode(attempts))
        node.db.run("REPLACE INTO work_attempts VALUES (?, ?, ?, ?)", *row)


def finish(seats: Seats, seat: Seat, message: bytes) -> None:
    node = seats.team.node
    with node.transaction():
        mark(seats, seat, DeliveryState.acked, [message])
        node.db.run(
            "DELETE FROM work_attempts WHERE team = ? AND seat = ? AND message = ?",
            *(seats.team.id, seat.name, message),
        )


def retry_or_drop(node: Node, caller: Caller, name: str, prefix: str, *, retry: bool) -> list[str]:
    """Offer set-aside mail anew, or acknowledge it with no run. `prefix` is an id, or ALL."""
    is_all = prefix.lower() == ALL
    team = team_of_own_seat(node, caller, name) if is_all else team_of_message(node, caller, prefix)
    with node.transaction():
        seats = Seats(team)
        seat = local_seat(seats, name)
        only = None if is_all else locate_in(team, prefix).id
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
                f"The worker {name} set {pluralize(len(found), 'message')} aside. On the last, "
                f"{short_id(found[-1].message)}, its command {found[-1].failure}.",
                f"Fix the cause, then run `{retry_command(team, name, ALL)}`; --drop gives up.",
            )


def retry_command(team: Team, seat: str, which: str) -> str:
    return f"relayd work --team {team.name} --name {seat} --retry {which}"
