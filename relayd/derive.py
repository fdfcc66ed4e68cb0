"""From events to tables."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from relayd.payloads import FEATURES, Payload, decoder_for, feature
from relayd.teams.standing import is_past_removal
from relayd_auth.errors import BadInput
from relayd_sync.events import Event
from relayd_sync.log import Entry

if TYPE_CHECKING:
    from relayd.node import Node

SCHEMA = """
CREATE TABLE set_aside (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL, author BLOB NOT NULL, reason TEXT NOT NULL
);
"""
_ROSTER = "team"


def derived_tables() -> list[str]:
    return ["set_aside", *(table for name in FEATURES for table in feature(name).tables)]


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


def apply(node: "Node", entry: Entry) -> None:
    try:
        payload = read_payload(entry.event)
    except BadInput as error:
        row = (entry.pos, entry.team, entry.event.author, error.cause[:300])
        node.db.run("REPLACE INTO set_aside VALUES (?, ?, ?, ?)", *row)
        return
    if payload is not None and (payload.counts_after_removal or not is_past_removal(node, entry)):
        payload.apply(node, entry)


def replay(node: "Node", team: bytes, advance: Callable[[], None] = lambda: None) -> None:
    """Make the tables that rest on the roster again, after it has changed which events count."""
    _clear(node, team, (name for name in FEATURES if name != _ROSTER))
    for entry in node.entries(team):
        if not entry.event.kind.startswith(f"{_ROSTER}."):
            apply(node, entry)
        advance()


def rebuild(node: "Node", advance: Callable[[], None] = lambda: None) -> None:
    """Make every derived table again from the log. `advance` is called once per event."""
    with node.transaction():
        for table in derived_tables():
            node.db.run(f"DELETE FROM {table}")
        for team in node.db.column("SELECT DISTINCT team FROM branches"):
            node.db.memo["rebuilding"] = True
            for entry in node.entries(team, f"{_ROSTER}.*"):
                apply(node, entry)
            node.db.memo.clear()
            replay(node, team, advance)


def _clear(node: "Node", team: bytes, names: Iterable[str]) -> None:
    for name in names:
        for table in feature(name).tables:
            node.db.run(f"DELETE FROM {table} WHERE team = ?", team)
