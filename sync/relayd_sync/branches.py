"""A stream as a tree of branches: one branch, until a restored or copied node forks it."""

from collections.abc import Iterable, Mapping

import msgspec

from relayd_sync.clock import Tip


class Branch(msgspec.Struct, gc=False):
    """An unbroken run of one stream's events. Its number means nothing on another node."""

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


class Place(msgspec.Struct, frozen=True, gc=False):
    branch: int
    seq: int
    hlc: int


def ancestry(branches: Mapping[int, Branch], places: Iterable[Place]) -> dict[int, int]:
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
