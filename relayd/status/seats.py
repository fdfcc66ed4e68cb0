"""The state of each seat of a team."""

import time

import msgspec

from relayd.daemon.record import running_daemon
from relayd.mail.inbox import counts
from relayd.seats import bindings
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import local_seat
from relayd.status.model import SeatStatus
from relayd.teams.directory import Team
from relayd.text import one_line
from relayd.times import age, rfc3339
from relayd.wake.health import Health, Word, read_words
from relayd_sync.report import Contact


def seat_statuses(seats: Seats, contacts: dict[bytes, Contact]) -> list[SeatStatus]:
    words = read_words(seats.team.node.home).get(seats.team.id, {})
    return [_describe(seats, s, contacts.get(s.node), words.get(s.node)) for s in seats.open]


def local_seat_status(team: Team, name: str) -> SeatStatus:
    seats, node = Seats(team), team.node
    word = read_words(node.home).get(team.id, {}).get(node.me)
    return _describe(seats, local_seat(seats, name), None, word)


def _describe(seats: Seats, seat: Seat, contact: Contact | None, word: Word | None) -> SeatStatus:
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
    is_ours, health = seat.node == seats.team.node.me, word.seats.get(seat.name) if word else None
    if health := _verified(seats, seat, health) if is_ours else health:
        status.state, status.presence = health.state, health.presence
        status.generation = health.generation
        texts = (health.harness, health.route, health.fix)
        status.harness, status.route, status.fix = (text and one_line(text) for text in texts)
        status.reason = one_line(health.reason)
    if not is_ours:
        reachable = contact is not None and contact.reachable
        said = f"; {'' if reachable else 'then: '}{status.reason}" if word or reachable else ""
        status.last_state = (health.state if health else "offline") if said else None
        status.state, status.reachable = "not_here", reachable
        status.presence = status.presence if reachable else "unreachable"
        status.reason = f"on {node_name}, {_heard(contact)}{said}"
        status.last_heard = rfc3339(int(contact.last_seen * 1000)) if contact else None
    return status


def _verified(seats: Seats, seat: Seat, reported: Health | None) -> Health | None:
    """The daemon's word if it is about the agent that is there now; else our own look."""
    node = seats.team.node
    binding = bindings.holder(node, seats.team.id, seat.name)
    if binding is None:
        return None
    running = running_daemon(node.home)
    if running and reported and reported.generation == binding.generation:
        return reported
    from relayd.wake.examine import examine

    found = examine(node.home, binding)
    if found and found.route and not running:
        reason = f"{found.health.reason}; but the daemon is down, so nothing wakes it"
        return msgspec.structs.replace(found.health, reason=reason)
    return found.health if found else None


def _heard(contact: Contact | None) -> str:
    if contact is None:
        return "not heard from yet"
    if contact.reachable:
        return "in contact now"
    return f"last heard from {age(time.time() - contact.last_seen)}"
