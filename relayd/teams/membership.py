"""Founding a team, and admitting, appointing and removing its nodes."""

from relayd.names import fold, parse_name
from relayd.node import Node
from relayd.teams.directory import Team, add_project, find_team, team_by_id, team_names
from relayd.teams.events import Admitted, Appointed, Dismissed, Founded, Removed
from relayd_auth.errors import BadInput, Refused
from relayd_sync.dials import forget_dial
from relayd_sync.events import author_of


def name_node(node: Node, name: str) -> None:
    """Teams know a node by the name that it joined under, so it can change only before that."""
    name = parse_name(name, "node")
    with node.transaction():
        if name != node.name and team_names(node):
            raise BadInput(
                f"This node is already called {node.name} in its teams.",
                "Keep that name, or start a new node in another RELAYD_HOME.",
            )
        node.set_setting("name", name)


def create_team(node: Node, name: str, project: str | None = None) -> tuple[Team, bool]:
    """Return the team, and whether it is new."""
    with node.transaction():
        is_new = fold(name.strip()).partition("~")[0] not in team_names(node).values()
        if is_new:
            name = parse_name(name, "team")
            founding = node.record(None, Founded(node.name))
            node.db.run("INSERT INTO teams VALUES (?, ?, NULL)", founding.id, name)
        team = find_team(node, name)
        if project is not None:
            add_project(node, team.id, project)
        return team, is_new


def rename_team(team: Team, name: str) -> None:
    node, name = team.node, parse_name(name, "team")
    with node.transaction():
        if any(taken == name for key, taken in team_names(node).items() if key != team.id):
            raise Refused(f"This node already has a team {name}.", "Choose another name.")
        node.db.run("UPDATE teams SET name = ? WHERE id = ?", name, team.id)


def expect_team(node: Node, team_id: bytes, name: str, inviter: bytes) -> Team:
    """Take a team's log from the node that has admitted us to it."""
    with node.transaction():
        node.db.run(
            "INSERT INTO teams VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET inviter = ?3",
            team_id,
            parse_name(name.partition("~")[0], "team"),
            inviter,
        )
        return team_by_id(node, team_id)


def require_admin(team: Team) -> bytes | None:
    """The appointment that this node acts under; None for the founder."""
    standing = team.require_membership()
    if standing.role == "member":
        founder = next(key for key, each in team.roster.items() if each.role == "founder")
        raise Refused(
            f"Only the founder and admins of {team.name} admit and remove nodes.",
            f"Do it on {team.node_name(founder)}, or run this there: "
            f"relayd team admin add {team.node_name(team.node.me)}",
        )
    return standing.appointments[0] if standing.role == "admin" else None


def admit(node: Node, team_id: bytes, key: bytes, name: str) -> None:
    """Admitting a member again does nothing."""
    with node.transaction():
        team = team_by_id(node, team_id)
        if key in team.members:
            return
        appointment = require_admin(team)
        if key in team.roster and team.roster[key].cuts:
            raise Refused(
                f"That node was removed from {team.name}, and a removed key never returns.",
                "Give it a new key by starting anew in another RELAYD_HOME.",
            )
        node.record(team.id, Admitted(key, parse_name(name, "node"), appointment))


def remove_node(node: Node, team_id: bytes, name: str) -> None:
    with node.transaction():
        team = team_by_id(node, team_id)
        appointment, key = require_admin(team), team.find_node(name)
        target = team.roster[key]
        if target.role == "founder":
            raise Refused("The founder cannot be removed.", "Create a new team without it.")
        if target.role == "admin" and appointment:
            raise Refused("Only the founder removes an admin.", "Run this on the founder's node.")
        if not target.cuts:
            node.record(team.id, Removed(key, _heads(team, key), appointment))
        if not node.shared_with(key):
            forget_dial(node, key)


def set_admin(node: Node, team_id: bytes, name: str, *, admin: bool) -> None:
    with node.transaction():
        team = team_by_id(node, team_id)
        if team.require_membership().role != "founder":
            raise Refused(
                "Only the founder appoints and dismisses admins.", "Run this on the founder's node."
            )
        key = team.find_node(name)
        target = team.roster[key]
        if target.role == "founder" or not target.is_member:
            raise Refused(f"{name} is the founder or was removed.", "Name another member.")
        if admin and target.role == "member":
            node.record(team.id, Appointed(key))
        elif not admin and target.role == "admin":
            node.record(team.id, Dismissed(key, tuple(target.appointments), _heads(team, key)))


def _heads(team: Team, key: bytes) -> tuple[bytes, ...]:
    tips = team.node.clock(team.id).tips
    return tuple(sorted(tip.id for tip in tips if author_of(tip.stream) == key))
