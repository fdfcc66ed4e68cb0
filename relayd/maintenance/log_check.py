"""This module checks the stored log as if each event had just come from a peer."""

from collections.abc import Callable, Iterator

from relayd.common.names import short_id
from relayd_sync.replication.ingest import check_chain
from relayd_sync.storage import events
from relayd_sync.storage.branches import Branch
from relayd_sync.storage.events import ProtocolViolation, Stub
from relayd_sync.storage.log import Log


def log_faults(log: Log, advance: Callable[[], None]) -> Iterator[str]:
    """Call this inside a snapshot."""
    teams = dict(log.db.rows("SELECT number, team FROM branches"))
    tips = {}
    for pos, event_id, number, seq, hlc, kind, raw in log.db.connection.execute(
        "SELECT pos, CAST(id AS BLOB), branch, seq, hlc, kind, CAST(raw AS BLOB)"
        " FROM events ORDER BY pos"
    ):
        tips[number] = (seq, event_id, hlc, pos)
        if number not in teams:
            yield f"The event {short_id(event_id)} is in no stream."
        else:
            branch = log.branches(teams[number])[number]
            if fault := _fault(log, teams[number], branch, (event_id, seq, hlc, kind), raw):
                yield f"The event {short_id(event_id)} {fault}."
        advance()
    for number, team in teams.items():
        branch = log.branches(team)[number]
        if tips.get(number) != (branch.tip_seq, branch.tip_id, branch.tip_hlc, branch.tip_pos):
            author = short_id(events.author_of(branch.stream))
            yield f"A stream of the node {author} does not end where the clock says."


def _fault(
    log: Log, team: bytes, branch: Branch, filed: tuple[bytes, int, int, str], raw: bytes
) -> str | None:
    try:
        signed = events.check(team, raw)
    except ProtocolViolation:
        return "is not what its author signed for this team"
    event = signed.event
    if (signed.id, event.seq, event.hlc, event.kind) != filed or event.stream != branch.stream:
        return "is filed under the wrong id or place"
    if isinstance(event, Stub) and not log.accepts_stub(team, event):
        return "is a stub that its eraser had no right to make"
    parents = [place for parent in event.parents if (place := log.place(team, parent))]
    if len(parents) < len(event.parents):
        return "follows an event that is missing"
    try:
        check_chain(log, team, event, parents)
    except ProtocolViolation:
        return "breaks its stream's chain"
    expected = branch.parent if event.seq == branch.base_seq + 1 else branch.number
    if (parents[0].branch if event.prev else None) != expected:
        return "is filed in the wrong branch of its stream"
    return None
