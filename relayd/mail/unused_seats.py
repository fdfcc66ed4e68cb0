"""This module finds seats that nobody has used for a long time: lists fold them away, and they can
be pruned.
"""

import msgspec

from relayd.mail.inbox import counts
from relayd.seats import bindings
from relayd.seats.caller import Caller, refuse_agents
from relayd.seats.directory import Seat, Seats, count_open_seats
from relayd.seats.events import SeatChanged
from relayd.seats.health import read_health_reports
from relayd.teams.directory import Team, team_by_id

UNUSED_AFTER_S = 14 * 86_400
_MAX_SHOWN_UNUSED = 20  # so few are in nobody's way
_USED_SINCE = """name GLOB '*@' OR NOT EXISTS (
    SELECT 1 FROM seat_uses u
    WHERE (u.team, u.name, u.node) = (?1, mailboxes.name, mailboxes.node) AND used_ms <= ?2
)"""
_HAS_UNREAD = "name IN (SELECT seat FROM mail_counts WHERE team = ?1 AND unread)"


class Pruned(msgspec.Struct):
    removed: list[str]
    kept: list[str]  # unused too, but they have unread mail


def unused(seats: Seats, for_s: float = UNUSED_AFTER_S) -> set[Seat]:
    """Those that have not been changed, sent or read mail, had an agent or held a task since."""
    since_ms = seats.team.node.now_ms() - for_s * 1000
    quiet = set(seats.open_where(f"NOT ({_USED_SINCE})", since_ms))
    return quiet and quiet - _occupied(seats, since_ms)


def _occupied(seats: Seats, since_ms: float) -> set[Seat]:
    """Those with an agent, a task, or a message to send later."""
    team, node = seats.team, seats.team.node
    query = "SELECT seat, node FROM tasks WHERE team = ? AND state IN ('active', 'blocked')"
    busy = set(node.db.rows(query, team.id))
    query = "SELECT seat FROM schedules WHERE team = ? AND due_ms IS NOT NULL"
    busy |= {(name, node.me) for name in node.db.column(query, team.id)}
    for key, word in read_health_reports(node.home).get(team.id, {}).items():
        busy |= {(name, key) for name in word.seats if key != node.me}
    busy |= {
        (last.seat, node.me)
        for last in bindings.latest_of_each(node, team.id)
        if last.ended_ms is None or last.ended_ms > since_ms
    }
    return {seat for name, key in busy if (seat := seats.get(name, key)) and seats.is_open(seat)}


def listed(seats: Seats) -> tuple[list[Seat], int]:
    """Return the seats that a list shows, and how many it folds away without loading them."""
    since_ms, total = seats.team.node.now_ms() - UNUSED_AFTER_S * 1000, count_open_seats(seats.team)
    shown = set(seats.open_where(_USED_SINCE, since_ms)) | _occupied(seats, since_ms)
    if total - len(shown) <= _MAX_SHOWN_UNUSED:
        return seats.open, 0
    shown |= with_mail(seats, set(seats.open_where(_HAS_UNREAD)) - shown)
    return sorted(shown, key=lambda seat: (seat.name, seat.node)), total - len(shown)


def hidden_seats(seats: Seats) -> set[Seat]:
    """The unused seats, once there are more than a few."""
    found = unused(seats)
    return found if len(found) > _MAX_SHOWN_UNUSED else set()


def with_mail(seats: Seats, among: set[Seat]) -> set[Seat]:
    query = "SELECT seat FROM mail_counts WHERE team = ? AND unread"
    names = set(seats.team.node.db.column(query, seats.team.id)) if among else set()
    return {seat for seat in among if seat.name in names and counts(seats, seat).unread}


def prune(
    team: Team,
    caller: Caller,
    for_s: float = UNUSED_AFTER_S,
    *,
    force: bool = False,
    dry_run: bool = False,
) -> Pruned:
    """Close this node's unused seats. One with unread mail goes only by force."""
    node = team.node
    if not dry_run:
        refuse_agents(node, caller, "prune seats")
    with node.transaction():
        seats = Seats(team_by_id(node, team.id))
        seats.team.require_membership()
        ours = {seat for seat in unused(seats, for_s) if seat.node == node.me}
        kept = set() if force else with_mail(seats, ours)
        removed = sorted(ours - kept, key=lambda seat: seat.label)
        if not dry_run:
            for seat in removed:
                node.record(team.id, SeatChanged(seat.name, is_open=False))
    return Pruned([seat.label for seat in removed], sorted(seat.label for seat in kept))
