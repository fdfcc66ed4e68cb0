"""This module takes this node out of a team, after its mail and the news have gone out."""

import msgspec

from relayd.common.text import join_words
from relayd.links.sync_node import SyncFunction
from relayd.seats import bindings
from relayd.seats.caller import Caller, refuse_agents, team_of
from relayd.seats.directory import Seats
from relayd.seats.events import SeatChanged
from relayd.store.node import Node
from relayd.tasks.abandoned import release_abandoned
from relayd.teams.directory import Team, projects, team_by_id
from relayd.teams.events import NodeLeft
from relayd.teams.known_nodes import peer_labels
from relayd_auth.errors import Refused, TimedOut
from relayd_sync.broker.settings import forget_broker
from relayd_sync.transport.dials import forget_dial

_BROKER = "the broker"
_LOCAL_TABLES = ("projects", "usual_seats", "schedules", "grants", "invitations", "file_demands")


class Departure(msgspec.Struct):
    """A departure says what leaving a team has ended."""

    team: str
    told: list[str]  # the neighbours that were linked, and the broker, which pass the news on
    seats: list[str]
    projects: list[str]
    warnings: list[str]


def leave_team(
    node: Node, caller: Caller, sync: SyncFunction, *, force: bool, timeout: float
) -> Departure:
    """The team's log stays in the store, so that the node's stream goes on if it joins again."""
    refuse_agents(node, caller, "leave a team")
    team = team_of(node, caller)
    if not force:
        _refuse(team, _local_objections(team))
    standing = team.roster.get(node.me)
    has_audience = bool(standing and not standing.cuts and team.members.keys() - {node.me})
    told, unsent = _send_everything(team, sync, timeout) if has_audience else ([], [])
    team = team_by_id(node, team.id)
    objections = _local_objections(team) + unsent * (node.me in team.members)
    if not force:
        _refuse(team, objections)
    warnings = [cause for cause, _ in objections]
    seats = _sign_off(team, announce=bool(told))
    if told:
        try:
            sync(node, timeout)
        except TimedOut as error:
            if not force:
                raise TimedOut(error.cause, "Run `relayd team leave` again to finish.") from None
            told = []
    name = team.node_name(node.me)
    if has_audience and not told:
        warnings.append(f"No node was told. On an admin, run `relayd team remove-node {name}`.")
    elif len(told) > 1:
        warnings.append(
            f"If {join_words(told)} were linked only through this node, run `relayd peer add` "
            "from one to the other."
        )
    return Departure(team.name, told, seats, _forget(team), warnings)


def _refuse(team: Team, objections: list[tuple[str, str]]) -> None:
    if objections:
        causes, steps = zip(*objections, strict=True)
        raise Refused(
            " ".join([f"This node has not left {team.name}.", *causes]),
            " ".join([*steps, "Or add --force to leave anyway."]),
        )


def _local_objections(team: Team) -> list[tuple[str, str]]:
    """Each is a cause and its next step."""
    node, found = team.node, []
    running = sorted(
        bindings.seat_label(node, held)
        for held in bindings.active(node)
        if held.team == team.id and not bindings.is_gone(node.home, held.process)
    )
    if running:
        cause = f"Agents still run as {join_words(running)}, and would get no more mail."
        found.append((cause, "End each with `relayd stop SEAT`."))
    roles = {key: team.roster[key].role for key in team.members}
    own = roles.pop(node.me, "member")
    if own != "member" and set(roles.values()) == {"member"}:
        appoint = "Run `relayd team admin add NODE` first."
        step = appoint if own == "founder" else "Add the machines that the team needs first."
        found.append(("Without this node, no member can admit or remove nodes.", step))
    return found


def _send_everything(
    team: Team, sync: SyncFunction, timeout: float
) -> tuple[list[str], list[tuple[str, str]]]:
    """Return the neighbours that are in sync, and an objection if any is not."""
    step = "Try again when `relayd sync` succeeds."
    try:
        synced = sync(team.node, timeout)
    except TimedOut as error:
        return [], [(error.cause, step)]
    labels, links = peer_labels(team.node), synced.links
    members = {labels[key] for key in team.members if key != team.node.me}
    reached = {link.peer for link in links if link.state == "up"} & members
    if any(each.team == team.name and each.is_usable for each in synced.brokers):
        reached.add(_BROKER)
    missed = ({link.peer for link in links} & members) - reached if reached else members
    if not missed:
        return sorted(reached), []
    cause = f"{join_words(sorted(missed))} cannot be reached, and may lack mail from this node."
    return sorted(reached), [(cause, step)]


def _sign_off(team: Team, *, announce: bool) -> list[str]:
    """Close every mailbox here, which a node of format 1 understands too. Return the seats."""
    node = team.node
    with node.transaction():
        for held in bindings.active(node):
            if held.team == team.id:
                bindings.end(node, held, "released")
        if node.me not in team.members:
            return []
        release_abandoned(node)
        own = Seats(team).open_where("node = ?2", node.me)
        for seat in own:
            node.record(team.id, SeatChanged(seat.name, is_open=False))
        release_abandoned(node)
        if announce:
            node.record(team.id, NodeLeft())
    return sorted(seat.label for seat in own if not seat.is_person)


def _forget(team: Team) -> list[str]:
    """Return the projects that the team had here."""
    node = team.node
    with node.transaction():
        roots = [root for root, owner in projects(node).items() if owner == team.id]
        peers = {*team.roster, *node.readers().get(team.id, ())}
        for table in _LOCAL_TABLES:
            node.db.run(f"DELETE FROM {table} WHERE team = ?", team.id)
        node.db.run("DELETE FROM teams WHERE id = ?", team.id)
        forget_broker(node, team.id)
        for key in peers:
            if not node.shared_with(key):
                forget_dial(node, key)
    return roots
