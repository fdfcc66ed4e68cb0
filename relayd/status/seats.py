"""The state of each seat of a team."""

import time

from relayd.mail.inbox import counts
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import local_seat
from relayd.status.model import SeatStatus
from relayd.teams.directory import Team
from relayd.times import age, rfc3339
from relayd_sync.report import Contact


def seat_statuses(seats: Seats, contacts: dict[bytes, Contact]) -> list[SeatStatus]:
    return [_describe(seats, seat, contacts.get(seat.node)) for seat in seats.open]


def local_seat_status(team: Team, name: str) -> SeatStatus:
    seats = Seats(team)
    return _describe(seats, local_seat(seats, name), None)


def _describe(seats: Seats, seat: Seat, contact: Contact | None) -> SeatStatus:
    mail, node_name = counts(seats, seat), seats.team.node_name(seat.node)
    status = SeatStatus(
        name=seats.address(seat.name, seat.node),
        node=node_name,
        state="offline",
        reason="a person's mailbox" if seat.is_person else "no agent is running; mail waits",
        unread=mail.unread,
        unnoticed=mail.unnoticed,
        tags=list(seat.tags),
        person=seat.is_person,
    )
    if seat.node != seats.team.node.me:
        status.state = "not_here"
        status.reason = f"on {node_name}, {_heard(contact)}"
        status.last_heard = rfc3339(int(contact.last_seen * 1000)) if contact else None
    return status


def _heard(contact: Contact | None) -> str:
    if contact is None:
        return "not heard from yet"
    if contact.reachable:
        return "in contact now"
    return f"last heard from {age(time.time() - contact.last_seen)}"
