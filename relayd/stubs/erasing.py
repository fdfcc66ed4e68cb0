"""This module erases one event, if this node may and no member's mail would stop."""

import msgspec

from relayd.common.names import short_id
from relayd.store import projections
from relayd.stubs.events import EventErased
from relayd.stubs.old_nodes import require_held_by_old_members
from relayd.teams.directory import Team
from relayd_auth.errors import BadInput, NotFound, Refused
from relayd_sync.storage.log import LogEntry
from relayd_sync.storage.stubs import sign_stub


def may_erase(team: Team, author: bytes) -> bool:
    """Whether this node may erase what that one wrote."""
    return team.require_membership().role != "member" or author == team.node.me


def erase_event(team: Team, event_id: bytes) -> LogEntry:
    """Return the erasure. An event that is erased already keeps the one that it has."""
    node = team.node
    with node.transaction():
        entry = node.entry(team.id, event_id)
        if entry is None:
            raise NotFound(f"{team.name} has no event {short_id(event_id)}.", "Check the id.")
        if not may_erase(team, entry.event.author):
            raise Refused(
                f"{short_id(event_id)} was written on {team.node_name(entry.event.author)}.",
                "Erase it there, or on the node of the founder or an admin.",
            )
        query = "SELECT id FROM erasures WHERE event = ? ORDER BY pos LIMIT 1"
        if earlier := node.entry(team.id, node.db.value(query, event_id)):
            return earlier
        remains = projections.without_text(entry.event)
        if remains is None:
            raise BadInput(
                f"{short_id(event_id)} has no text that can be erased.",
                "Name a message, a post, a task's note or a handover.",
            )
        require_held_by_old_members(team, entry)
        stub = sign_stub(node, entry, msgspec.msgpack.encode(remains), _appointment(team, entry))
        return node.record(team.id, EventErased(event_id, stub))


def _appointment(team: Team, erased: LogEntry) -> bytes | None:
    """A stub may reach a node before the appointment does, so it carries a copy."""
    membership = team.require_membership()
    if membership.role != "admin" or erased.event.author == team.node.me:
        return None
    query = "SELECT raw FROM events WHERE id = ?"
    raw: bytes = team.node.db.value(query, membership.appointments[0])
    return raw
