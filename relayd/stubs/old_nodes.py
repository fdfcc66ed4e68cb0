"""This module keeps erasures from stopping the mail of members that run release 0.1.

Such a node cannot take a stub, nor store an event without its parents. So one that lacks an erased
event receives nothing that was written after it.
"""

from collections.abc import Iterator

from relayd.common.names import short_id
from relayd.common.text import join_words
from relayd.teams.directory import Team
from relayd.teams.node_reports import LastContact, read_node_reports
from relayd_auth.errors import Refused
from relayd_sync.links.report import EngineReport, read_report
from relayd_sync.storage import events
from relayd_sync.storage.events import Stub
from relayd_sync.storage.log import LogEntry
from relayd_sync.storage.stubs import last_stubs

Heights = dict[bytes, int]  # the last sequence number held of each stream


def last_contacts(report: EngineReport, team: bytes) -> dict[bytes, LastContact]:
    return {
        key: LastContact(version, (each.heights or {}) if is_old_version(version) else {})
        for key, each in report.contacts.get(team, {}).items()
        if (version := each.version)
    }


def old_members(team: Team) -> dict[bytes, Heights]:
    """The members that are known only to run release 0.1, with the most that each has held."""
    home = team.node.home
    links = read_report(home.link_report)
    heard = [*last_contacts(links, team.id).items()]
    for key, report in read_node_reports(home).get(team.id, {}).items():
        if key in team.members:
            heard += [(key, LastContact(report.version, report.heights)), *report.met.items()]
    upgraded = {team.node.me, *(key for key, each in heard if not is_old_version(each.version))}
    found: dict[bytes, Heights] = {}
    for key, each in heard:
        if key in team.members and key not in upgraded:
            heights = found.setdefault(key, {})
            for stream, seq in each.heights.items():
                heights[stream] = max(seq, heights.get(stream, 0))
    # What a neighbour announces now outranks any report, since it may have been restored since.
    for key, contact in links.contacts.get(team.id, {}).items():
        if key in found and contact.reachable and contact.heights is not None:
            found[key] = contact.heights
    return found


def require_held_by_old_members(team: Team, entry: LogEntry) -> None:
    if isinstance(entry.event, Stub):
        return
    lacking = sorted(
        team.node_name(key)
        for key, heights in old_members(team).items()
        if not _holds(team, key, heights, entry.branch, entry.event.seq)
    )
    if lacking:
        which = join_words([f"{name} needs upgrading" for name in lacking])
        raise Refused(
            f"Nothing was erased: {which}. Release 0.1 would receive no more mail after an "
            f"erased event that it lacks, and {short_id(entry.id)} has not arrived there yet.",
            "Upgrade relayd there, let it catch up, or remove it with `relayd team remove-node`. "
            "Then erase again.",
        )


def stalled_members(team: Team) -> Iterator[bytes]:
    """The members of release 0.1 that last said they lack an event which is a stub here."""
    if erased := last_stubs(team.node, team.id):
        branches = team.node.branches(team.id)
        for key, heights in old_members(team).items():
            if any(heights.get(branches[n].stream, 0) < seq for n, seq in erased.items()):
                yield key


def is_old_version(version: str) -> bool:
    return version.startswith("0.1.")


def _holds(team: Team, member: bytes, heights: Heights, branch: int, seq: int) -> bool:
    """By its own report, or since it wrote an event that follows this one."""
    node, branches = team.node, team.node.branches(team.id)
    stream = branches[branch].stream
    if heights.get(stream, 0) >= seq or events.author_of(stream) == member:
        return True
    pos = node.db.value("SELECT pos FROM events WHERE branch = ? AND seq = ?", branch, seq)
    for own in branches.values():
        if events.author_of(own.stream) == member:
            for height in range(own.tip_seq, own.base_seq, -1):
                query = "SELECT pos, raw FROM events WHERE branch = ? AND seq = ?"
                written_pos, raw = node.db.row(query, own.number, height)
                if written_pos < pos:
                    break
                if node.ancestry(team.id, events.decode(raw).deps).get(branch, 0) >= seq:
                    return True
    return False
