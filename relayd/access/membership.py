"""This module founds a team, and admits, appoints and removes its nodes."""

import msgspec

from relayd.common import schema_types
from relayd.common.names import fold, parse_foreign_name, parse_name
from relayd.seats.caller import Caller, refuse_agents, team_of
from relayd.seats.events import PERSON_SUFFIX, SeatChanged
from relayd.store.node import Node
from relayd.teams.directory import Team, add_project, find_team, team_by_id, team_names
from relayd.teams.events import (
    AdminAppointed,
    AdminDismissed,
    NodeAdmitted,
    NodeRemoved,
    NodeReturned,
    TeamFounded,
)
from relayd_auth.errors import BadInput, Refused
from relayd_sync.storage.events import author_of
from relayd_sync.transport.dials import forget_dial


class NewTeam(msgspec.Struct, forbid_unknown_fields=True):
    name: schema_types.Name


def name_new_node(node: Node, name: str) -> None:
    """Setting a machine up must not rename a node that its teams already know."""
    name = parse_name(name, "node")
    with node.transaction():
        if name != node.name and team_names(node):
            raise BadInput(
                f"This node is already called {node.name} in its teams.",
                "Keep that name, or change it with `relayd node rename NAME`.",
            )
        node.set_setting("name", name)


def create_team(node: Node, name: str, project: str | None = None) -> tuple[Team, bool]:
    """Return the team, and whether it is new."""
    with node.transaction():
        is_new = fold(name.strip()).partition("~")[0] not in team_names(node).values()
        if is_new:
            name = parse_name(name, "team")
            founding = node.record(None, TeamFounded(node.name))
            node.db.run("INSERT INTO teams VALUES (?, ?, NULL)", founding.id, name)
        team = find_team(node, name)
        if project is not None:
            add_project(node, team.id, project)
        return team, is_new


def rename_team(node: Node, caller: Caller, name: str) -> tuple[Team, Team]:
    """Return the caller's team under its old name and its new one."""
    team, name = team_of(node, caller), parse_name(name, "team")
    with node.transaction():
        if any(taken == name for key, taken in team_names(node).items() if key != team.id):
            raise Refused(f"This node already has a team {name}.", "Choose another name.")
        node.db.run("UPDATE teams SET name = ? WHERE id = ?", name, team.id)
        return team, team_by_id(node, team.id)


def record_pending_team(node: Node, team_id: bytes, name: str, inviter: bytes) -> Team:
    """Take a team's log from the node that has admitted us to it."""
    with node.transaction():
        expect_team(node, team_id, name, inviter)
        resume_membership(node, team_id)
        return team_by_id(node, team_id)


def expect_team(node: Node, team_id: bytes, name: str, inviter: bytes) -> Team:
    """List a team whose log is still to come."""
    with node.transaction():
        node.db.run(
            "INSERT INTO teams VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET inviter = ?3",
            team_id,
            parse_foreign_name(name.partition("~")[0], "team"),
            inviter,
        )
        return team_by_id(node, team_id)


def resume_membership(node: Node, team_id: bytes) -> None:
    """A node that had left says itself that it is back, since an inviter of format 1 cannot."""
    team = team_by_id(node, team_id)
    standing = team.roster.get(node.me)
    if standing is None or standing.cuts:
        return
    if standing.has_left:
        node.record(team.id, NodeReturned(node.me))
    query = "SELECT name FROM mailboxes WHERE team = ? AND node = ? AND NOT is_open"
    for name in node.db.column(query, team.id, node.me):
        if name.endswith(PERSON_SUFFIX):
            node.record(team.id, SeatChanged(name, claims=True))


def require_admin(team: Team) -> bytes | None:
    """The appointment that this node acts under; None for the founder."""
    membership = team.require_membership()
    if membership.role == "member":
        cause = f"Only the founder and admins of {team.name} admit and remove nodes."
        founder = next(key for key, each in team.roster.items() if each.role == "founder")
        if founder not in team.members:
            admins = [team.node_name(k) for k in team.members if team.roster[k].role == "admin"]
            step = f"Do it on {admins[0]}." if admins else "All have left, so create a new team."
            raise Refused(cause, step)
        raise Refused(
            cause,
            f"Do it on {team.node_name(founder)}, or run this there: "
            f"relayd team admin add {team.node_name(team.node.me)}",
        )
    return membership.appointments[0] if membership.role == "admin" else None


def admit(node: Node, team_id: bytes, key: bytes, name: str) -> None:
    """Admitting a member again does nothing."""
    with node.transaction():
        team = team_by_id(node, team_id)
        if key in team.members:
            return
        known = team.roster.get(key)
        if known and known.has_left and not known.cuts:
            if known.role != "founder":  # whom any member lets back in, as no admin may be left
                require_admin(team)
            node.record(team.id, NodeReturned(key))
            return
        appointment = require_admin(team)
        if key in team.roster and team.roster[key].cuts:
            raise Refused(
                f"That node was removed from {team.name}, and a removed key never returns.",
                "Give it a new key by starting again in a new RELAYD_HOME.",
            )
        node.record(team.id, NodeAdmitted(key, parse_foreign_name(name, "node"), appointment))


def remove_node(node: Node, caller: Caller, name: str) -> Team:
    team_id = team_of(node, caller).id
    refuse_agents(node, caller, "remove a node")
    with node.transaction():
        team = team_by_id(node, team_id)
        appointment, key = require_admin(team), team.find_node(name)
        target = team.roster[key]
        if target.role == "founder":
            raise Refused("The founder cannot be removed.", "Create a new team without it.")
        if target.role == "admin" and appointment:
            raise Refused("Only the founder removes an admin.", "Run this on the founder's node.")
        if not target.cuts:
            node.record(team.id, NodeRemoved(key, _heads(team, key), appointment))
        if not node.shared_with(key):
            forget_dial(node, key)
        return team


def set_admin(node: Node, caller: Caller, name: str, *, admin: bool) -> Team:
    team_id = team_of(node, caller).id
    refuse_agents(node, caller, "appoint or dismiss an admin")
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
            node.record(team.id, AdminAppointed(key))
        elif not admin and target.role == "admin":
            node.record(team.id, AdminDismissed(key, tuple(target.appointments), _heads(team, key)))
        return team


def _heads(team: Team, key: bytes) -> tuple[bytes, ...]:
    tips = team.node.clock(team.id).tips
    return tuple(sorted(tip.id for tip in tips if author_of(tip.stream) == key))
