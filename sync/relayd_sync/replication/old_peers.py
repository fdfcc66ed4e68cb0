"""This module keeps stubs from peers of release 0.1, which would take one for a forged event."""

from relayd_auth.errors import Refused
from relayd_sync.replication.frames import EventBatch
from relayd_sync.storage.clock import Clock
from relayd_sync.storage.events import is_stub
from relayd_sync.storage.log import Log
from relayd_sync.storage.stubs import last_stubs

STUB_CAPABILITY = 2


def needs_upgrading(name: str) -> Refused:
    return Refused(
        f"{name} needs upgrading: the team has erased an event that it lacks, and release 0.1 can "
        "receive nothing that was written after such an event.",
        "Upgrade relayd on that node, and try again.",
    )


def is_stalled(log: Log, team: bytes, capability: int, clock: Clock) -> bool:
    """Whether a peer with this clock lacks an event that it can never get from this node."""
    if capability >= STUB_CAPABILITY:
        return False
    heights, branches = clock.heights(), log.branches(team)
    return any(
        seq > heights.get(branches[branch].stream, 0)
        for branch, seq in last_stubs(log, team).items()
    )


def require_able_to_join(log: Log, team: bytes, capability: int, name: str) -> None:
    if is_stalled(log, team, capability, Clock()):
        raise needs_upgrading(name)


def readable_part(batch: EventBatch, capability: int) -> EventBatch:
    """The batch up to the first stub that the peer cannot take."""
    if capability < STUB_CAPABILITY:
        for index, raw in enumerate(batch.events):
            if is_stub(raw):
                return EventBatch(batch.team, batch.events[:index])
    return batch
