"""This module defines the vector clock: the last event of every stream that a node holds."""

import msgspec

from relayd_sync.storage.events import Hash, PositiveInt, StreamId


class Tip(msgspec.Struct, array_like=True, frozen=True, order=True, gc=False):
    """A tip is the last event of one branch of a stream."""

    stream: StreamId
    seq: PositiveInt
    id: Hash


class Clock(msgspec.Struct, array_like=True, frozen=True):
    """A forked stream has one tip per branch, so equal clocks mean equal sets of events."""

    tips: frozenset[Tip] = frozenset()

    def heights(self) -> dict[bytes, int]:
        return {tip.stream: tip.seq for tip in sorted(self.tips)}

    def behind(self, other: "Clock") -> int:
        return events_beyond(other.heights(), self.heights())


def events_beyond(higher: dict[bytes, int], lower: dict[bytes, int]) -> int:
    """How far one set of heights passes another. A fork's shorter branches are not counted."""
    return sum(max(0, seq - lower.get(stream, 0)) for stream, seq in higher.items())
