"""This module limits how often agents may wake each other with no person involved, before waking
pauses.
"""

from relayd.common.times import parse_duration
from relayd.mail.system_mail import send_system_mail
from relayd.seats.caller import user_name
from relayd.seats.manage import person_seat
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd.wake.settings import settings

TABLES = """
CREATE TABLE wakes (
    team BLOB NOT NULL, seat TEXT NOT NULL, at_ms INTEGER NOT NULL, of_worker INTEGER NOT NULL
);
CREATE INDEX wakes_by_seat ON wakes (team, seat);
CREATE TABLE wake_pauses (team BLOB NOT NULL, seat TEXT NOT NULL, PRIMARY KEY (team, seat));
"""
WHOLE_TEAM = ""
PAUSE_SUBJECT = "Waking is paused"


def is_paused(node: Node, team: bytes, seat: str, *, worker: bool = False) -> bool:
    query = "SELECT 1 FROM wake_pauses WHERE team = ? AND seat IN (?, ?)"
    return bool(node.db.value(query, team, seat, seat if worker else WHOLE_TEAM))


def pauses(team: Team) -> list[str]:
    return team.node.db.column("SELECT seat FROM wake_pauses WHERE team = ?", team.id)


def allows(team: Team, seat: str, *, worker: bool = False) -> bool:
    """The first refusal pauses waking until a person steps in, and tells them."""
    node, limits = team.node, settings(team.node.home)
    with node.transaction():
        if is_paused(node, team.id, seat, worker=worker):
            return False
        since = node.now_ms() - parse_duration(limits.budget_window) * 1000
        node.db.run("DELETE FROM wakes WHERE at_ms < ?", since)
        # After the clock is set back, these would count until it had caught up with them.
        node.db.run("UPDATE wakes SET at_ms = ?1 WHERE at_ms > ?1", node.now_ms())
        query = "SELECT total(seat = ?), count(*) FROM wakes WHERE team = ? AND of_worker = ?"
        of_seat, of_team = node.db.row(query, seat, team.id, worker)
        is_spent = of_seat >= (limits.worker_budget if worker else limits.seat_budget)
        if not is_spent and (worker or of_team < limits.team_budget):
            return True
        whose = seat if is_spent else WHOLE_TEAM
        node.db.run("INSERT INTO wake_pauses VALUES (?, ?)", team.id, whose)
        what, fix = describe_pause(team, whose)
        send_system_mail(team, person_seat(team, user_name()), PAUSE_SUBJECT, f"{what}\n{fix}\n")
    return False


def record_wake(node: Node, team: bytes, seat: str, *, worker: bool = False) -> None:
    with node.transaction():
        node.db.run("INSERT INTO wakes VALUES (?, ?, ?, ?)", team, seat, node.now_ms(), worker)


def spend_worker_run(team: Team, seat: str, *, for_person: bool = False) -> bool:
    """Count one run of a worker, if it is allowed. Workers are outside the team's budget."""
    with team.node.transaction():
        if for_person:
            resume(team.node, team.id, seat)
        elif not allows(team, seat, worker=True):
            return False
        record_wake(team.node, team.id, seat, worker=True)
        return True


def resume(node: Node, team: bytes, seat: str | None = None) -> None:
    """Renew a seat's budget, or with None every seat's. Either ends a pause of the whole team."""
    with node.transaction():
        node.db.run("DELETE FROM wakes WHERE team = ? AND seat = coalesce(?, seat)", team, seat)
        node.db.run(
            "DELETE FROM wake_pauses WHERE team = ? AND seat IN (coalesce(?, seat), ?)",
            *(team, seat, WHOLE_TEAM),
        )


def describe_pause(team: Team, whose: str) -> tuple[str, str]:
    who = f"the seat {whose}" if whose else f"the seats of {team.name} on {team.node.name}"
    return (
        f"Waking is paused for {who}: the wake budget is spent, as when agents answer each other "
        "in a loop. Mail is kept.",
        f"Look at `relayd history`, then run `relayd wake resume --team {team.name}` there.",
    )
