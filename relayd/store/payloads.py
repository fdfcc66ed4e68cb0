"""These types are what a feature gives the store: event kinds, tables and hooks."""

from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Self

import msgspec

from relayd.features import FEATURES, ROSTER_RULES
from relayd_sync.storage.log import Log, LogEntry
from relayd_sync.storage.roster_state import RosterState

ERASED = "[erased]"  # what a stub has in place of each text


class Payload(msgspec.Struct, omit_defaults=True):
    """A subclass is one kind of event.

    Its effect must depend on the set of events, never on their order.
    """

    kind: ClassVar[str]
    counts_after_removal: ClassVar[bool] = False

    def cites(self) -> Iterable[bytes]:
        """The events that this one refers to. They become its parents, so they are always held."""
        return ()

    def check(self) -> None:
        """Raise BadInput to have the event set aside. This may look at nothing but the payload."""

    def without_text(self) -> Self | None:
        """What a stub keeps, or None if the event cannot be erased. Twice is the same as once."""
        return None

    def apply(self, log: Any, entry: LogEntry) -> None:
        """Update the derived tables, in the transaction that stores the event."""
        raise NotImplementedError


class Feature(msgspec.Struct, frozen=True):
    """A feature gives the store its event kinds, the tables derived from them, and its hooks."""

    kinds: tuple[type[Payload], ...]
    # Each table is derived from the log, and has a `team` column.
    tables: tuple[str, ...]
    schema: str
    # Called with the `Node` and a team that it is a member of, in the transaction that stores a
    # batch of received events. It may record events that answer them.
    after_ingest: Callable[[Any, bytes], None] | None = None
    # Called with an event's position, id and new time, when a wrong clock changes display order.
    retime: Callable[[Log, int, bytes, int], None] | None = None
    # Called with the `Node` and a stub of any kind, after it is applied or has replaced its event.
    # It must leave the same rows in both cases.
    on_erase: Callable[[Any, LogEntry], None] | None = None
    # How many events one counts as in its author's rate limit, by kind or by a kind's first word.
    weights: dict[str, float] = {}


class RosterRules(msgspec.Struct, frozen=True):
    """The store asks these functions who belongs to a team. Teams and nodes are given by id."""

    is_member: Callable[[Log, bytes, bytes], bool]
    may_write: Callable[[Log, bytes, bytes], bool]
    readers: Callable[[Log], dict[bytes, frozenset[bytes]]]
    removed_from: Callable[[Log], set[bytes]]
    is_past_removal: Callable[[Log, LogEntry], bool]
    # Given a node and perhaps its signed appointment: whether it is the founder, or ever an admin.
    was_admin: Callable[[Log, bytes, bytes, bytes | None], bool]
    state: Callable[[Log, bytes, RosterState | None], RosterState]


@cache
def load_registered(reference: str) -> Any:
    """Import a `module:name` that `relayd.features` lists."""
    module, _, name = reference.partition(":")
    return getattr(import_module(module), name)


def feature(name: str) -> Feature:
    found: Feature = load_registered(FEATURES[name])
    return found


def all_features() -> list[Feature]:
    return [feature(name) for name in FEATURES]


def roster_rules() -> RosterRules:
    found: RosterRules = load_registered(ROSTER_RULES)
    return found


@cache
def _decoders(name: str) -> dict[str, msgspec.msgpack.Decoder[Payload]]:
    return {kind.kind: msgspec.msgpack.Decoder(kind) for kind in feature(name).kinds}


def decoder_for(kind: str) -> msgspec.msgpack.Decoder[Payload] | None:
    """None for a kind that only a later release knows."""
    name = kind.partition(".")[0]
    return _decoders(name).get(kind) if name in FEATURES else None
