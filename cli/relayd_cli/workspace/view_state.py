"""This module reads the store into rows. It writes nothing, so it marks nothing read."""

from typing import NamedTuple

from relayd.control.attach import ssh_logins
from relayd.mail import inbox, messages
from relayd.seats.caller import Caller, user_name
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.history import binding_history
from relayd.status.attention import list_attention
from relayd.status.fleet import status
from relayd.store.node import Node
from relayd.tasks import views
from relayd.teams.directory import Team, find_team, team_by_id, team_names
from relayd_auth.errors import RelaydError
from relayd_cli.workspace import rows
from relayd_cli.workspace.arrange_panes import has_agent
from relayd_cli.workspace.rows import BoardRow

MAX_ROWS = 200


class ViewState(NamedTuple):
    node: str = ""
    daemon_is_up: bool = True
    teams: tuple[bytes, ...] = ()
    team: bytes | None = None
    team_name: str = ""
    waiting: tuple[str, ...] = ()  # the text of each item that waits for a person, in any team
    near: frozenset[str] = frozenset()  # the nodes that attach reaches without being told how
    this_node: str = ""  # as the team calls it
    lists: dict[str, list[BoardRow]] = {}  # noqa: RUF012 (never changed)


def initial_team(node: Node, caller: Caller) -> bytes | None:
    try:
        return find_team(node, caller.team, caller.cwd).id
    except RelaydError:
        if caller.team:
            raise
        return None


class ViewStateReader:
    """What comes of the log is read again only when the log has grown, or a minute has passed."""

    def __init__(self) -> None:
        self._as_of: object = None
        self._logged: dict[str, list[BoardRow]] = {}

    def look(self, node: Node, wanted: bytes | None) -> ViewState:
        teams = tuple(team_names(node))
        if not teams:
            return ViewState(node.name, status(node).daemon.running)
        team = team_by_id(node, wanted or teams[0])
        fleet = status(node, team.id.hex())
        if (as_of := (team.id, node.last_pos(), node.now() // 60)) != self._as_of:
            with node.db.snapshot():
                self._as_of, self._logged = as_of, _rows_from_log(team)
        links, ours = {link.peer: link for link in reversed(fleet.links)}, fleet.teams[0]
        seats = sorted(ours.seats, key=lambda seat: (not has_agent(seat), seat.person, seat.name))
        waiting = list_attention(node) if len(teams) > 1 else fleet.attention
        lists = {
            "attention": [rows.attention_row(item) for item in waiting],
            "seats": [rows.seat_row(seat) for seat in seats],
            "fleet": [
                *(rows.node_row(each, links.get(each.name)) for each in ours.nodes),
                *map(rows.problem_row, fleet.problems),
            ],
            "history": [
                rows.history_row(stay) for stay in reversed(binding_history(team, limit=MAX_ROWS))
            ],
        }
        return ViewState(
            node=node.name,
            daemon_is_up=fleet.daemon.running,
            teams=teams,
            team=team.id,
            team_name=team.name,
            waiting=tuple(item.text for item in waiting),
            near=frozenset(map(team.node_name, [node.me, *ssh_logins(node)])),
            this_node=team.node_name(node.me),
            lists=lists | self._logged,
        )


def _mail_rows(seats: Seats) -> list[BoardRow]:
    """The latest mail, newest first, after the person's unread posts and older unread mail."""
    person = seats.get(user_name() + PERSON_SUFFIX, seats.team.node.me)
    unread = [each.pos for each in inbox.unread(seats, person)] if person else []
    latest, is_unread = messages.history(seats.team, MAX_ROWS).positions, set(unread)
    more = [pos for pos in unread if pos not in latest][-MAX_ROWS:]
    return [
        rows.mail_row(messages.load(seats, pos), is_unread=pos in is_unread)
        for pos in reversed(latest + more)
    ]


def _rows_from_log(team: Team) -> dict[str, list[BoardRow]]:
    seats = Seats(team)
    listed = views.list_tasks(seats, limit=MAX_ROWS)
    tasks = [views.describe(seats, bytes.fromhex(each.id)) for each in listed]
    handed = [rows.handover_row(t, step) for t in tasks for step in t.history if step.handover]
    return {
        "mail": _mail_rows(seats),
        "tasks": [rows.task_row(task) for task in tasks],
        "handovers": sorted(handed, key=lambda row: row.key, reverse=True),
    }
