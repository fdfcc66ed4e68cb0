"""This module models a stream as a tree: one branch, until a restored or copied node forks it."""

from collections.abc import Iterable, Mapping

import msgspec

from relayd_sync.storage.clock import Tip


class Branch(msgspec.Struct, gc=False):
    """A branch is an unbroken run of one stream's events. Its number is local to this node."""

    number: int
    stream: bytes
    parent: int | None  # the branch that this one forked from
    base_seq: int  # the last sequence number that it shares with that branch
    tip_seq: int
    tip_id: bytes
    tip_hlc: int
    tip_pos: int

    @property
    def tip(self) -> Tip:
        return Tip(self.stream, self.tip_seq, self.tip_id)


class StreamPosition(msgspec.Struct, frozen=True, gc=False):
    """This says where an event lies in its stream, and gives its hybrid time."""

    branch: int
    seq: int
    hlc: int


def ancestry(branches: Mapping[int, Branch], places: Iterable[StreamPosition]) -> dict[int, int]:
    """For each branch, the last sequence number at or before one of `places` in its stream."""
    reached: dict[int, int] = {}
    for place in places:
        number: int | None = place.branch
        seq = place.seq
        while number is not None and reached.get(number, 0) < seq:
            reached[number] = seq
            branch = branches[number]
            number, seq = branch.parent, branch.base_seq
    return reached
