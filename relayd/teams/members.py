"""This module decides which of a team's events count."""

import msgspec

from relayd.common.names import unique_labels
from relayd.store.payloads import RosterRules
from relayd.teams.roster import Membership, MembershipOp, appointment_cuts
from relayd_sync.storage import events
from relayd_sync.storage.events import Key, ProtocolViolation
from relayd_sync.storage.log import Log, LogEntry
from relayd_sync.storage.roster_state import RosterState

_decoder = msgspec.msgpack.Decoder(Membership)
_KEPT_ROSTERS = 32
# The rows come as one MessagePack map.
_PACKED_ROSTER = (
    "SELECT CAST(x'df' || unhex(format('%08x', count(*)))"
    " || coalesce(group_concat(x'c420' || key || standing, ''), '') AS BLOB)"
    " FROM members WHERE team = ?"
)


class DecodedRoster:
    """This is one state of a team's roster. Its users share it, and must not change it."""

    def __init__(self, standings: dict[bytes, Membership]) -> None:
        self.standings = standings
        self.names = {key: each.name for key, each in standings.items()}
        self.member_names = {key: each.name for key, each in standings.items() if each.is_member}
        self.members = frozenset(self.member_names)
        # A removed node gives its plain name up to a member that has the same one.
        self.labels = unique_labels(self.names) | unique_labels(self.member_names)


_decoded: dict[bytes, DecodedRoster] = {}  # by digest


def decoded_roster(log: Log, team: bytes) -> DecodedRoster:
    """A roster that has not changed costs one small read, whatever its size."""

    def load() -> DecodedRoster:
        digest = log.db.value("SELECT digest FROM roster_digests WHERE team = ?", team)
        if roster := _decoded.get(digest):
            return roster
        if len(_decoded) >= _KEPT_ROSTERS:
            _decoded.clear()
        packed = log.db.value(_PACKED_ROSTER, team)
        roster = DecodedRoster(msgspec.msgpack.decode(packed, type=dict[bytes, Membership]))
        return _decoded.setdefault(events.sha256(packed), roster)

    return log.db.memoized(("standings", team), load)


def note_roster_changed(log: Log, team: bytes) -> None:
    digest = events.sha256(log.db.value(_PACKED_ROSTER, team))
    log.db.run("REPLACE INTO roster_digests VALUES (?, ?)", team, digest)
    log.db.memo.pop(("standings", team), None)


def memberships(log: Log, team: bytes) -> dict[bytes, Membership]:
    """Callers share the result, and must not change it."""
    return decoded_roster(log, team).standings


def last_valid_seqs(log: Log, team: bytes, author: bytes) -> dict[int, int] | None:
    """Per branch, the author's last event that counts; None when they all do."""
    standing = memberships(log, team).get(author)
    if standing is None or not standing.admitted:
        return {}
    if not standing.cuts:
        return None

    def intersect() -> dict[int, int]:
        reached = [log.ancestry(team, cut) for cut in standing.cuts]
        return {branch: min(each.get(branch, 0) for each in reached) for branch in reached[0]}

    return log.db.memoized(("counted", team, author), intersect)


def is_past_removal(log: Log, entry: LogEntry) -> bool:
    counted = last_valid_seqs(log, entry.team, entry.event.author)
    return counted is not None and entry.event.seq > counted.get(entry.branch, 0)


def acts_as_admin(log: Log, entry: LogEntry, appointment: bytes | None) -> bool:
    """For an author that `_was_admin`: whether it wrote this before the founder ended that."""
    if appointment is None:
        return True
    packed = log.db.column("SELECT act FROM roster_acts WHERE team = ?", entry.team)
    acts = (msgspec.msgpack.decode(act, type=MembershipOp) for act in packed)
    founder, admin = _founder(log, entry.team), entry.event.author
    by_founder = [act for act in acts if act.author == founder]
    return all(
        entry.event.seq <= log.ancestry(entry.team, cut).get(entry.branch, 0)
        for cut in appointment_cuts(by_founder, admin, events.id_of(appointment))
    )


class _Appointee(msgspec.Struct):
    key: Key


def _was_admin(log: Log, team: bytes, key: bytes, appointment: bytes | None) -> bool:
    if appointment is None:
        return key == _founder(log, team)
    try:
        event = events.check(team, appointment).event
        appointee = msgspec.msgpack.decode(event.payload, type=_Appointee).key
    except (ProtocolViolation, ValueError, RecursionError):
        return False
    wanted = ("team.appoint", _founder(log, team), key)
    return not events.is_stub(appointment) and (event.kind, event.author, appointee) == wanted


def _founder(log: Log, team: bytes) -> bytes | None:
    first = log.entry(team, team)
    return first.event.author if first else None


def _readers(log: Log) -> dict[bytes, frozenset[bytes]]:
    found = {}
    for team, inviter in log.db.rows("SELECT id, inviter FROM teams"):
        roster = decoded_roster(log, team)
        is_joining = inviter and log.key.public not in roster.standings
        found[team] = roster.members | {inviter} if is_joining else roster.members
    return found


def _is_member(log: Log, team: bytes, key: bytes) -> bool:
    membership = memberships(log, team).get(key)
    return membership is not None and membership.is_member


def _may_write(log: Log, team: bytes, author: bytes) -> bool:
    return author in memberships(log, team)


def _removed_from(log: Log) -> set[bytes]:
    """A node that is leaving a team keeps its links until the news has gone out."""
    query = (
        "SELECT team, standing FROM roster_digests CROSS JOIN members USING (team)"
        " WHERE key = ? AND NOT is_member"
    )
    rows = log.db.rows(query, log.key.public)
    return {team for team, standing in rows if not _decoder.decode(standing).has_left}


def _state(log: Log, team: bytes, last: RosterState | None) -> RosterState:
    with log.db.snapshot():
        version = log.db.value("SELECT count(*) FROM roster_acts WHERE team = ?", team)
        if last and last.version == version and log.key.public in last.members:
            return last
        roster = memberships(log, team)
        packed = log.db.column("SELECT act FROM roster_acts WHERE team = ?", team)
        inviter = log.db.value("SELECT inviter FROM teams WHERE id = ?", team)
    inviter = None if log.key.public in roster else inviter
    members = {key for key, each in roster.items() if each.is_member}
    removed = {key for key, each in roster.items() if each.cuts}
    acts = (msgspec.msgpack.decode(act, type=MembershipOp) for act in packed)
    departures = [act for act in acts if act.verb in ("remove", "dismiss", "leave", "return")]
    return RosterState(
        version,
        frozenset(members | ({inviter} - removed if inviter else set())),
        frozenset(roster.keys() - members),
        frozenset(act.id for act in departures),
        frozenset(act.id for act in departures if act.author not in removed),
        inviter,
    )


ROSTER_RULES = RosterRules(
    _is_member, _may_write, _readers, _removed_from, is_past_removal, _was_admin, _state
)
