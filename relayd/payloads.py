"""What a feature provides: its kinds of event and its tables."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

import msgspec

from relayd_sync.log import Entry

if TYPE_CHECKING:
    from relayd.node import Node


class Payload(msgspec.Struct, omit_defaults=True):
    """One kind of event. Its effect must depend on the set of events, never on their order."""

    kind: ClassVar[str]
    counts_after_removal: ClassVar[bool] = False

    def cites(self) -> Iterable[bytes]:
        """The events that this one refers to. They become its parents, so they are always held."""
        return ()

    def check(self) -> None:
        """Raise BadInput to have the event set aside. This may look at nothing but the payload."""

    def apply(self, node: "Node", entry: Entry) -> None:
        raise NotImplementedError


class Feature(msgspec.Struct, frozen=True):
    kinds: tuple[type[Payload], ...]
    # Each table is derived from the log, and has a `team` column.
    tables: tuple[str, ...]
    schema: str


# By the first word of a kind. They are imported on use, so that a command pays only for its own.
FEATURES = {
    "team": "relayd.teams.events",
    "seat": "relayd.seats.events",
    "mail": "relayd.mail.events",
    "room": "relayd.rooms.events",
    "task": "relayd.tasks.events",
}


def feature(name: str) -> Feature:
    found: Feature = import_module(FEATURES[name]).FEATURE
    return found


@cache
def _decoders(name: str) -> dict[str, msgspec.msgpack.Decoder[Payload]]:
    return {kind.kind: msgspec.msgpack.Decoder(kind) for kind in feature(name).kinds}


def decoder_for(kind: str) -> msgspec.msgpack.Decoder[Payload] | None:
    """None for a kind that only a later release knows."""
    name = kind.partition(".")[0]
    return _decoders(name).get(kind) if name in FEATURES else None
