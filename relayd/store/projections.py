"""This module applies events to the tables that are derived from them."""

from collections.abc import Callable, Iterable

from relayd.features import FEATURES, ROSTER_FEATURE
from relayd.store import ordering
from relayd.store.payloads import Payload, all_features, decoder_for, feature, roster_rules
from relayd_auth.errors import BadInput
from relayd_sync.storage.events import Event, Stub
from relayd_sync.storage.log import Log, LogEntry

SCHEMA = f"""
CREATE TABLE set_aside (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL, author BLOB NOT NULL, reason TEXT NOT NULL
);
{ordering.SCHEMA}"""


def derived_tables() -> list[str]:
    return ["set_aside", "retimed", *(table for name in FEATURES for table in feature(name).tables)]


def rate_limit_weight(event: Event) -> float:
    name = event.kind.partition(".")[0]
    weights = feature(name).weights if name in FEATURES else {}
    return weights.get(event.kind) or weights.get(name, 1.0)


def read_payload(event: Event) -> Payload | None:
    """None for an unknown kind; BadInput for a payload that no node will accept."""
    decoder = decoder_for(event.kind)
    if decoder is None:
        return None
    try:
        payload = decoder.decode(event.payload)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The {event.kind} event is malformed: {error}.") from None
    if (cited := payload.cites()) and not set(event.parents).issuperset(cited):
        raise BadInput(f"The {event.kind} event refers to an event that it does not depend on.")
    payload.check()
    return payload


def without_text(event: Event) -> Payload | None:
    """What a stub of this event holds; None if it cannot be erased."""
    try:
        payload = read_payload(event)
    except BadInput:
        return None
    return None if payload is None else payload.without_text()


def accepts_stub(log: Log, team: bytes, stub: Stub) -> bool:
    """Roster and seat events have no text to erase, so no stub is ever taken for one."""
    remains = without_text(stub)
    return (remains is not None and remains == read_payload(stub)) and (
        stub.eraser == stub.author
        or roster_rules().was_admin(log, team, stub.eraser, stub.appointment)
    )


def forget_text(log: Log, stub: LogEntry) -> None:
    for each in all_features():
        if each.on_erase:
            each.on_erase(log, stub)


def apply(log: Log, entry: LogEntry) -> None:
    _apply_payload(log, entry)
    ordering.update_display_order(log, entry)


def _apply_payload(log: Log, entry: LogEntry) -> None:
    try:
        payload = read_payload(entry.event)
    except BadInput as error:
        row = (entry.pos, entry.team, entry.event.author, error.cause[:300])
        log.db.run("REPLACE INTO set_aside VALUES (?, ?, ?, ?)", *row)
        return
    if payload is None:
        return
    if payload.counts_after_removal or not roster_rules().is_past_removal(log, entry):
        payload.apply(log, entry)
        if isinstance(entry.event, Stub):
            forget_text(log, entry)


def replay(log: Log, team: bytes, advance: Callable[[], None] = lambda: None) -> None:
    """Make the tables that rest on the roster again, after it has changed which events count."""
    _clear(log, team, (name for name in FEATURES if name != ROSTER_FEATURE))
    log.db.run("DELETE FROM retimed WHERE team = ?", team)
    for entry in log.entries(team):
        if not entry.event.kind.startswith(f"{ROSTER_FEATURE}."):
            _apply_payload(log, entry)
        ordering.update_display_order(log, entry)
        advance()


def rebuild(log: Log, advance: Callable[[], None] = lambda: None) -> None:
    """Make every derived table again from the log. `advance` is called once per event."""
    with log.transaction():
        for table in derived_tables():
            log.db.run(f"DELETE FROM {table}")
        for team in log.db.column("SELECT DISTINCT team FROM branches"):
            log.db.memo["rebuilding"] = True
            for entry in log.entries(team, f"{ROSTER_FEATURE}.*"):
                _apply_payload(log, entry)
            log.db.memo.clear()
            replay(log, team, advance)


def _clear(log: Log, team: bytes, names: Iterable[str]) -> None:
    for name in names:
        for table in feature(name).tables:
            log.db.run(f"DELETE FROM {table} WHERE team = ?", team)
