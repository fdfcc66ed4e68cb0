"""One look at the store, as rows. It writes nothing, so it marks nothing read."""

from typing import NamedTuple

from relayd.mail import messages
from relayd.node import Node
from relayd.seats.caller import Caller
from relayd.seats.directory import Seats
from relayd.seats.history import stays
from relayd.status.fleet import status
from relayd.tasks import views
from relayd.teams.directory import Team, find_team, team_by_id, team_names
from relayd_auth.errors import RelaydError
from relayd_cli.workspace import rows
from relayd_cli.workspace.arranging import has_agent
from relayd_cli.workspace.attaching import ssh_logins
from relayd_cli.workspace.rows import Row

LISTED = 200


class Look(NamedTuple):
    node: str = ""
    daemon_is_up: bool = True
    teams: tuple[bytes, ...] = ()
    team: bytes | None = None
    team_name: str = ""
    problems: int = 0
    near: frozenset[str] = frozenset()  # the nodes that attach reaches without being told how
    this_node: str = ""  # as the team calls it
    lists: dict[str, list[Row]] = {}  # noqa: RUF012 (never changed)


def first_team(node: Node, caller: Caller) -> bytes | None:
    try:
        return find_team(node, caller.team, caller.cwd).id
    except RelaydError:
        if caller.team:
            raise
        return None


class Reader:
    """What comes of the log is read again only when the log has grown, or a minute has passed."""

    def __init__(self) -> None:
        self._as_of: object = None
        self._logged: dict[str, list[Row]] = {}

    def look(self, node: Node, wanted: bytes | None) -> Look:
        teams = tuple(team_names(node))
        if not teams:
            return Look(node.name, status(node).daemon.running)
        team = team_by_id(node, wanted or teams[0])
        fleet = status(node, team.id.hex())
        if (as_of := (team.id, node.last_pos(), node.now() // 60)) != self._as_of:
            with node.db.snapshot():
                self._as_of, self._logged = as_of, _logged(team)
        links, ours = {link.peer: link for link in reversed(fleet.links)}, fleet.teams[0]
        seats = sorted(ours.seats, key=lambda seat: (not has_agent(seat), seat.person, seat.name))
        lists = {
            "seats": [rows.seat_row(seat) for seat in seats],
            "fleet": [
                *(rows.node_row(each, links.get(each.name)) for each in ours.nodes),
                *map(rows.problem_row, fleet.problems),
            ],
            "history": [rows.stay_row(stay) for stay in reversed(stays(team, limit=LISTED))],
        }
        return Look(
            node=node.name,
            daemon_is_up=fleet.daemon.running,
            teams=teams,
            team=team.id,
            team_name=team.name,
            problems=len(fleet.problems),
            near=frozenset(map(team.node_name, [node.me, *ssh_logins(node)])),
            this_node=team.node_name(node.me),
            lists=lists | self._logged,
        )


def _logged(team: Team) -> dict[str, list[Row]]:
    seats = Seats(team)
    listed = views.list_tasks(seats, limit=LISTED)
    tasks = [views.describe(seats, bytes.fromhex(each.id)) for each in listed]
    handed = [rows.handover_row(t, step) for t in tasks for step in t.history if step.handover]
    return {
        "mail": [rows.mail_row(message) for message in messages.history(team, LISTED)][::-1],
        "tasks": [rows.task_row(task) for task in tasks],
        "handovers": sorted(handed, key=lambda row: row.key, reverse=True),
    }
