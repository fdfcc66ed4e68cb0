"""What is wrong, each with its fix. A machine that is away and a seat with no agent are not."""

import os
import time
from collections.abc import Iterator

import relayd
from relayd.daemon.record import Record
from relayd.home import Home
from relayd.seats.directory import Seats
from relayd.status.model import LinkStatus, Problem, TeamStatus
from relayd.text import counted, one_line
from relayd.times import age
from relayd.upkeep import shelf
from relayd.wake import budget
from relayd.wake.settings import strict_settings
from relayd.work.attempts import set_aside_problems
from relayd_auth.errors import BadInput, Refused
from relayd_sync.frames import MAX_FRAME_BYTES
from relayd_sync.report import Report

_FAULT_IS_SHOWN_S = 3600
_SET_ASIDE_IS_SHOWN_EVENTS = 10_000


def daemon_problems(daemon: Record | None, *, needed: bool) -> Iterator[Problem]:
    if daemon is None and needed:
        yield Problem("The daemon is down, so no mail moves by itself.", "Run `relayd up`.")
    if daemon and daemon.version != relayd.__version__:
        yield Problem(
            f"The daemon is version {daemon.version}, and this command {relayd.__version__}.",
            "Run `relayd up` to replace it.",
        )


def disk_problems(home: Home) -> Iterator[Problem]:
    """Looked at here, since a daemon on a full disk cannot write its report to say so."""
    disk = os.statvfs(home.path)
    if disk.f_blocks and (free := disk.f_bavail * disk.f_frsize) < MAX_FRAME_BYTES:
        yield Problem(
            f"The disk that holds {home.path} has only {free // 1024:,} KiB free. Mail that does "
            "not fit is not stored, and what is shown of links may be out of date.",
            "Free some space. Arriving mail waits with its senders until then.",
        )


def backup_problems(home: Home) -> Iterator[Problem]:
    if cause := shelf.failure(home):
        yield Problem(
            f"The automatic backup failed: {one_line(cause)}",
            "Put that right, then run `relayd backup`.",
        )


def link_problems(links: list[LinkStatus]) -> Iterator[Problem]:
    for link in links:
        if link.state == "refused":
            yield Problem(f"The link to {link.peer} fails: {link.error}", link.next_step or "")


def fault_problems(report: Report, names: dict[bytes, str]) -> Iterator[Problem]:
    for fault in report.faults:
        if (since := time.time() - fault.at) < _FAULT_IS_SHOWN_S:
            name = names.get(fault.peer, fault.peer.hex())
            yield Problem(
                f"The node {name} {one_line(fault.what)} ({age(since)}). It was refused.",
                f"If it goes on, run `relayd team remove-node {name}`.",
            )


def seat_problems(teams: list[TeamStatus]) -> Iterator[Problem]:
    for team in teams:
        for seat in team.seats:
            if seat.state == "broken":
                yield Problem(
                    f"The seat {seat.name} is broken: {seat.reason}.", seat.fix or "", team.name
                )


def config_problems(home: Home) -> Iterator[Problem]:
    try:
        strict_settings(home)
    except BadInput as error:
        yield Problem(f"{error.cause} Until then nothing is typed into a pane.", error.next_step)


def team_problems(seats: Seats, report: Report, daemon: Record | None) -> Iterator[Problem]:
    paused = (budget.describe_pause(seats.team, whose) for whose in budget.pauses(seats.team))
    stuck = (*paused, *set_aside_problems(seats))
    for what, fix in (*_store_problems(seats, daemon), *_seat_conflicts(seats), *stuck):
        yield Problem(what, fix, seats.team.name)
    if daemon:
        for what, fix in _replication_problems(seats, report):
            yield Problem(what, fix, seats.team.name)


def _store_problems(seats: Seats, daemon: Record | None) -> Iterator[tuple[str, str]]:
    team, node = seats.team, seats.team.node
    try:
        team.require_membership()
    except Refused as error:
        yield error.cause, error.next_step
    if daemon and daemon.started_at < node.twin_wrote_at(team.id) / 1000 < time.time() + 3600:
        yield (
            "Two live nodes are writing with this node's key, as after copying its home. "
            "No mail is lost, but both read the same seats.",
            "Stop one, give it a new RELAYD_HOME and add it as a peer; then restart this daemon.",
        )
    for author, count, reason, _ in node.db.rows(
        "SELECT author, count(*), reason, max(pos) FROM set_aside WHERE team = ? AND pos > ?"
        " GROUP BY author",
        team.id,
        node.last_pos() - _SET_ASIDE_IS_SHOWN_EVENTS,
    ):
        if author in team.members:
            name = team.node_name(author)
            yield (
                f"{counted(count, 'event')} from {name} had to be set aside: {one_line(reason)}",
                f"Upgrade relayd there, or run `relayd team remove-node {name}`.",
            )


def _replication_problems(seats: Seats, report: Report) -> Iterator[tuple[str, str]]:
    team = seats.team
    if trouble := report.troubles.get(team.id):
        yield f"Arriving mail cannot be stored: {trouble}", "Put that right; it is fetched again."
    for link in report.links:
        if team.id in link.refused_teams:
            yield (
                f"{team.node_name(link.peer)} does not share this team with this node.",
                "If this node has just joined, it clears once that node hears of it.",
            )


def _seat_conflicts(seats: Seats) -> Iterator[tuple[str, str]]:
    for seat in seats.open:
        if not seat.is_person and not seats.holds_name(seat):
            winner = seats.team.node_name(seats.holders[seat.name].node)
            loser = seats.team.node_name(seat.node)
            yield (
                f"The seat {seat.name} was claimed on both {winner} and {loser}; {winner} holds "
                f"it, and the other mailbox is {seat.name}@{loser}.",
                f"On {loser}, read its mail and run `relayd seat remove {seat.name}`, or keep it "
                f"with `relayd seat add {seat.name} --takeover`.",
            )
