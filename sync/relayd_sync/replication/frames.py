"""This module defines what crosses a link: four bytes of length, one of type, then MessagePack."""

from typing import Annotated

import msgspec

from relayd_sync.storage.clock import Clock, Tip
from relayd_sync.storage.events import Hash, Key, ProtocolViolation

MAX_FRAME_BYTES = 4 * 1024 * 1024
MAX_HOPS = 16
# What this release can do. Raise it with each addition that a peer must know of before using it.
CAPABILITY = 2
CHANGES_CAPABILITY = 2
_LENGTH_BYTES = 4

Hops = Annotated[int, msgspec.Meta(ge=0, le=MAX_HOPS)]


class Hello(msgspec.Struct):
    """This first frame gives the sender's version and capability."""

    version: Annotated[str, msgspec.Meta(pattern=r"\A[0-9A-Za-z.+-]{1,32}\Z")]
    capability: Annotated[int, msgspec.Meta(ge=1, lt=2**31)] = 1  # format 1 states none


class EventBatch(msgspec.Struct):
    team: Hash
    events: list[bytes]


class Announce(msgspec.Struct, omit_defaults=True):
    """This says what the sender holds of a team, whom it reaches, and whose events it wants."""

    team: Hash
    clock: Clock
    hops: dict[Key, Hops]
    wants: frozenset[Key]
    asks: bool = False  # The sender has no announcement to apply changes to, and asks for one.


class Changes(msgspec.Struct, omit_defaults=True):
    """This amends the sender's last announcement. A node is named once, in its new place."""

    team: Hash
    tips: frozenset[Tip] = frozenset()  # all the tips of each stream that has changed
    hops: dict[Key, Hops] = {}
    wants: frozenset[Key] = frozenset()
    gone: frozenset[Key] = frozenset()  # no longer reached


class Unshared(msgspec.Struct):
    """This is the one reply about a team that the sender does not know or does not share."""

    team: Hash


class SignalFrame(msgspec.Struct):
    """This carries a signed signal, and counts the hops that it has made."""

    signal: bytes
    hops: Hops


Frame = Hello | EventBatch | Announce | Unshared | SignalFrame | Changes

_TYPES: dict[int, type[Frame]] = {
    1: Hello,
    2: EventBatch,
    3: Announce,
    4: Unshared,
    5: SignalFrame,
    6: Changes,
}
_CODES = {kind: code for code, kind in _TYPES.items()}


def encode(frame: Frame) -> bytes:
    content = bytes([_CODES[type(frame)]]) + msgspec.msgpack.encode(frame)
    return len(content).to_bytes(_LENGTH_BYTES) + content


class FrameReader:
    """The reader splits a link's bytes into frames, and skips unknown types."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def pending_bytes(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> list[Frame]:
        self._buffer += data
        frames = []
        while len(self._buffer) >= _LENGTH_BYTES:
            length = int.from_bytes(self._buffer[:_LENGTH_BYTES])
            if not 0 < length <= MAX_FRAME_BYTES:
                raise ProtocolViolation(
                    f"sent a frame of {length} bytes; the limit is {MAX_FRAME_BYTES}"
                )
            end = _LENGTH_BYTES + length
            if len(self._buffer) < end:
                break
            kind = _TYPES.get(self._buffer[_LENGTH_BYTES])
            if kind is not None:  # other types are a later release's
                frames.append(_decode(kind, self._buffer[_LENGTH_BYTES + 1 : end]))
            del self._buffer[:end]
        return frames


def _decode(kind: type[Frame], content: bytearray) -> Frame:
    try:
        frame: Frame = msgspec.msgpack.decode(content, type=kind)
    except (ValueError, RecursionError) as error:
        raise ProtocolViolation(f"sent a frame that cannot be decoded ({error})") from None
    return frame
