"""This module lists what is wrong, each with its fix.

A machine that is away and a seat with no agent are not.
"""

import os
import time
from collections.abc import Iterator

from relayd.common import notify
from relayd.common.home import Home
from relayd.common.text import one_line, pluralize
from relayd.common.times import format_age, local_time
from relayd.daemon.open_files import descriptor_problems
from relayd.daemon.record import DaemonRecord
from relayd.maintenance import backup_store
from relayd.schedules.problems import schedule_problems
from relayd.seats.directory import Seats
from relayd.status.files import file_problems
from relayd.status.model import LinkStatus, Problem, TeamStatus
from relayd.status.peer_problems import peer_problems
from relayd.store.node import Node
from relayd.wake import budget
from relayd.wake.plugins import harness_problems
from relayd.wake.settings import strict_settings
from relayd.workers.attempts import set_aside_problems
from relayd_auth.errors import BadInput, Refused
from relayd_sync.jobs.report import read_job_failures
from relayd_sync.links.report import EngineReport
from relayd_sync.replication.frames import MAX_FRAME_BYTES

_FAULT_IS_SHOWN_S = 3600
_SET_ASIDE_IS_SHOWN_EVENTS = 10_000


def machine_problems(node: Node, daemon: DaemonRecord | None) -> Iterator[Problem]:
    """Yield what is wrong with this machine, whatever the team."""
    if daemon:
        yield from job_problems(node.home)
    yield from (notify.reported_problems if daemon else notify.settings_problems)(node.home)
    yield from descriptor_problems(node.home, daemon)
    yield from harness_problems(node)
    yield from disk_problems(node.home)
    yield from file_problems(node)
    yield from backup_problems(node.home)
    yield from schedule_problems(node, has_daemon=daemon is not None)


def daemon_problems(daemon: DaemonRecord | None, *, needed: bool) -> Iterator[Problem]:
    if daemon is None and needed:
        yield Problem("The daemon is down, so no mail moves by itself.", "Run `relayd up`.")
    if daemon and (difference := daemon.outdated()):
        yield Problem(difference, "Run `relayd up` to replace it.")


def job_problems(home: Home) -> Iterator[Problem]:
    for name, failure in read_job_failures(home.job_report).items():
        now = "has recovered" if failure.recovered else "is being retried"
        yield Problem(
            f'The daemon\'s job "{one_line(name)}" failed {pluralize(failure.count, "time")} and '
            f"{now}: {one_line(failure.cause)}",
            one_line(failure.next_step),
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
    if cause := backup_store.last_failure(home):
        yield Problem(
            f"The automatic backup failed: {one_line(cause)}",
            "Fix that, then run `relayd backup`.",
        )


def link_problems(links: list[LinkStatus]) -> Iterator[Problem]:
    for link in links:
        if link.state == "refused":
            yield Problem(f"The link to {link.peer} fails: {link.error}", link.next_step or "")


def fault_problems(report: EngineReport, names: dict[bytes, str]) -> Iterator[Problem]:
    for fault in report.faults:
        if abs(since := time.time() - fault.at) < _FAULT_IS_SHOWN_S:
            name = names.get(fault.peer, fault.peer.hex())
            yield Problem(
                f"The node {name} {one_line(fault.what)} ({format_age(since)}). It was refused.",
                f"If it continues, run `relayd team remove-node {name}`.",
            )


def seat_problems(teams: list[TeamStatus]) -> Iterator[Problem]:
    for team in teams:
        for seat in team.seats:
            if seat.state == "broken":
                yield Problem(
                    f"The seat {seat.name} is broken: {seat.reason}.", seat.fix or "", team.name
                )
            elif seat.stall and seat.stalled_since and seat.reachable and seat.unread:
                yield Problem(
                    f"The seat {seat.name} on {seat.node} has been at rest with unread mail since "
                    f"{local_time(seat.stalled_since)}: {seat.stall}.",
                    seat.fix or "",
                    team.name,
                )


def config_problems(home: Home) -> Iterator[Problem]:
    try:
        strict_settings(home)
    except BadInput as error:
        yield Problem(f"{error.cause} Until then nothing is typed into a pane.", error.next_step)


def team_problems(
    seats: Seats, report: EngineReport, daemon: DaemonRecord | None
) -> Iterator[Problem]:
    paused = (budget.describe_pause(seats.team, whose) for whose in budget.pauses(seats.team))
    stuck = (*paused, *set_aside_problems(seats))
    for what, fix in (*_store_problems(seats, daemon), *_seat_conflicts(seats), *stuck):
        yield Problem(what, fix, seats.team.name)
    if daemon:
        yield from peer_problems(seats.team, report)
        for what, fix in _replication_problems(seats, report):
            yield Problem(what, fix, seats.team.name)


def _store_problems(seats: Seats, daemon: DaemonRecord | None) -> Iterator[tuple[str, str]]:
    team, node = seats.team, seats.team.node
    try:
        team.require_membership()
    except Refused as error:
        yield error.cause, error.next_step
    if daemon and daemon.started_at < node.duplicate_wrote_at(team.id) / 1000 < time.time() + 3600:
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
                f"{pluralize(count, 'event')} from {name} had to be set aside: {one_line(reason)}",
                f"Upgrade relayd there, or run `relayd team remove-node {name}`.",
            )


def _replication_problems(seats: Seats, report: EngineReport) -> Iterator[tuple[str, str]]:
    team = seats.team
    if trouble := report.troubles.get(team.id):
        yield f"Arriving mail cannot be stored: {trouble}", "Fix that; it is fetched again."
    for link in report.links:
        if team.id in link.refused_teams:
            yield (
                f"{team.node_name(link.peer)} does not share this team with this node.",
                "If this node has just joined, it clears once that node hears of it.",
            )


def _seat_conflicts(seats: Seats) -> Iterator[tuple[str, str]]:
    claimed_twice = "SELECT name FROM mailboxes WHERE team = ?1 GROUP BY name HAVING count(*) > 1"
    renamed = "SELECT name FROM seat_names WHERE team = ?1"
    renamed += " UNION SELECT label FROM seat_names WHERE team = ?1"
    for seat in seats.open_where(f"name IN ({claimed_twice} UNION {renamed})"):
        if (holder := seats.reached_by(seat.label)) and holder != seat:
            winner = seats.team.node_name(holder.node)
            loser = seats.team.node_name(seat.node)
            yield (
                f"The seat {seat.label} was claimed on both {winner} and {loser}; {winner} holds "
                f"it, and the other mailbox is {seat.label}@{loser}.",
                f"On {loser}, read its mail and run `relayd seat remove {seat.label}`, or keep it "
                + f"with `relayd seat add {seat.label} --takeover` or " * (seat.name == holder.name)
                + f"with `relayd seat rename {seat.label} NAME`.",
            )
