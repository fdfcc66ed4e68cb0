"""What crosses a link: four bytes of length, one of type, then MessagePack."""

from typing import Annotated

import msgspec

from relayd_sync.clock import Clock
from relayd_sync.events import Hash, Key, Misbehaviour

MAX_FRAME_BYTES = 4 * 1024 * 1024
MAX_HOPS = 16
_LENGTH_BYTES = 4

Hops = Annotated[int, msgspec.Meta(ge=0, le=MAX_HOPS)]


class Hello(msgspec.Struct):
    version: Annotated[str, msgspec.Meta(pattern=r"\A[0-9A-Za-z.+-]{1,32}\Z")]


class Batch(msgspec.Struct):
    team: Hash
    events: list[bytes]


class Announce(msgspec.Struct):
    """What the sender holds of a team, whom it can reach, and whose events it wants pushed."""

    team: Hash
    clock: Clock
    hops: dict[Key, Hops]
    wants: frozenset[Key]


class Unshared(msgspec.Struct):
    """The one answer to a team that the sender does not know or does not share."""

    team: Hash


class Relayed(msgspec.Struct):
    signal: bytes
    hops: Hops


Frame = Hello | Batch | Announce | Unshared | Relayed

_TYPES: dict[int, type[Frame]] = {1: Hello, 2: Batch, 3: Announce, 4: Unshared, 5: Relayed}
_CODES = {kind: code for code, kind in _TYPES.items()}


def encode(frame: Frame) -> bytes:
    content = bytes([_CODES[type(frame)]]) + msgspec.msgpack.encode(frame)
    return len(content).to_bytes(_LENGTH_BYTES) + content


class FrameReader:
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
                raise Misbehaviour(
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
        raise Misbehaviour(f"sent a frame that cannot be decoded ({error})") from None
    return frame
