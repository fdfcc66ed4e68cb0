"""This module defines what nodes say through a broker that it does not store: signed packets."""

from typing import Annotated

import msgspec

from relayd_auth.keys import SigningKey, is_signed_by, message_of
from relayd_sync.replication.frames import Hops, SignalFrame
from relayd_sync.storage.events import Hash, Key

Count = Annotated[int, msgspec.Meta(ge=0)]
RunId = Annotated[bytes, msgspec.Meta(max_length=16)]  # It is random for each connection.


class Heartbeat(msgspec.Struct, omit_defaults=True):
    """A heartbeat shows that its sender is on the broker, and says whom it leads to."""

    asks: bool = False  # The hearer is to answer.
    answers: tuple[RunId, Count] | None = None  # This is the packet that asked.
    known_revision: Count = 0  # The asker has this revision of the hearer's `behind`.
    revision: Count = 0
    behind: dict[Key, Hops] | None = None  # The sender is a gateway to these nodes.
    silent: list[tuple[Key, RunId]] = []  # These have stopped answering the sender.
    leaves: bool = False


class Packet(msgspec.Struct, array_like=True, frozen=True, tag="relayd.packet.1"):
    """A packet is numbered by its sender, so that a broker cannot make it count twice."""

    team: Hash
    sender: Key
    target: Key | None  # None reaches the whole team.
    run: RunId
    number: Count
    heartbeat: Heartbeat | None = None
    signal: SignalFrame | None = None


def sign(key: SigningKey, packet: Packet) -> bytes:
    return key.sign(msgspec.msgpack.encode(packet))


def check(raw: bytes) -> Packet | None:
    """Return None for a bad packet. Nobody can be blamed for it, since nobody has signed it."""
    try:
        packet = msgspec.msgpack.decode(message_of(raw), type=Packet)
    except (ValueError, RecursionError):
        return None
    return packet if is_signed_by(packet.sender, raw) else None
