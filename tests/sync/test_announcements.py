"""Two cores that send only changes recover when one loses its place, and bound what they keep."""

import pytest

from relayd_sync.replication import announcements, frames
from relayd_sync.replication.core import Replicator, StoreSnapshot, TeamSnapshot
from relayd_sync.storage.clock import Clock, Tip
from relayd_sync.storage.events import ProtocolViolation

pytestmark = pytest.mark.quick
TEAM, ONE, TWO = (bytes([n]) * 32 for n in range(3))


def tip(seq, nonce=0):
    return Tip(ONE + nonce.to_bytes(8), seq, bytes([seq]) * 32)


def step(core, *tips, readers=(ONE, TWO)):
    core.step(StoreSnapshot(0, {TEAM: TeamSnapshot(Clock(frozenset(tips)), frozenset(readers))}), 0)


def tell(sender, receiver):
    told = sender.announcements(1, 0)
    for frame in told:
        receiver.on_frame(1, frame)
    return [type(frame) for frame in told]


def linked(capability=frames.CAPABILITY):
    one, two = Replicator(ONE), Replicator(TWO)
    for core, peer in ((one, TWO), (two, ONE)):
        core.connect(1, peer)
        core.on_frame(1, frames.Hello("0", capability))
    for _ in range(4):
        for sender, receiver in ((one, two), (two, one)):
            step(sender)
            tell(sender, receiver)
    return one, two


@pytest.mark.parametrize(("capability", "kind"), [(1, frames.Announce), (2, frames.Changes)])
def test_only_a_peer_that_knows_them_is_sent_changes(capability, kind):
    one, two = linked(capability)
    step(one, tip(1))
    assert (tell(one, two), tell(one, two)) == ([kind], [])
    assert two.unconfirmed_tips() == {(TEAM, tip(1))}


def test_a_node_that_forgot_a_link_for_a_moment_is_told_everything_again():
    one, two = linked()
    step(one, tip(1))
    tell(one, two)
    step(two, readers=[TWO])
    step(two)
    step(one, tip(1), tip(1, nonce=1))
    assert tell(one, two) == [frames.Changes] and not two.unconfirmed_tips()
    assert tell(two, one) == tell(one, two) == [frames.Announce]
    assert {each for _, each in two.unconfirmed_tips()} == {tip(1), tip(1, nonce=1)}


def test_changes_cannot_pile_up_without_end(monkeypatch):
    monkeypatch.setattr(announcements, "MAX_ENTRIES", 3)
    _, two = linked()
    for nonce in range(3):
        two.on_frame(1, frames.Changes(TEAM, frozenset([tip(1, nonce)])))
    with pytest.raises(ProtocolViolation, match="more than 3"):
        two.on_frame(1, frames.Changes(TEAM, frozenset([tip(1, 3)])))
