"""This module defines signals: signed, short-lived frames that never enter the log."""

from typing import Annotated

import msgspec

from relayd_auth.keys import SigningKey, is_signed_by, message_of
from relayd_sync.storage.events import Hash, Key, ProtocolViolation, WallMs

MAX_SIGNAL_BYTES = 1024 * 1024


class Signal(msgspec.Struct, array_like=True, frozen=True, tag="relayd.signal.1"):
    """A signal is a short-lived message from one node to another, or to a whole team."""

    team: Hash
    origin: Key
    target: Key | None  # None reaches the whole team
    nonce: Annotated[bytes, msgspec.Meta(max_length=16)]
    wall_ms: WallMs
    kind: Annotated[str, msgspec.Meta(max_length=64)]
    payload: bytes


class AlteredSignal(ProtocolViolation):
    """A signal's signature does not match the node that it names as its origin."""

    def __init__(self, claimed: Signal) -> None:
        super().__init__("sent a signal that was altered, or written in another node's name")
        self.claimed = claimed


def sign(key: SigningKey, signal: Signal) -> bytes:
    return key.sign(msgspec.msgpack.encode(signal))


def check(raw: bytes) -> Signal:
    if len(raw) > MAX_SIGNAL_BYTES:
        raise ProtocolViolation(f"sent a signal of more than {MAX_SIGNAL_BYTES} bytes")
    try:
        signal = msgspec.msgpack.decode(message_of(raw), type=Signal)
    except (ValueError, RecursionError) as error:
        raise ProtocolViolation(f"sent a signal that cannot be decoded ({error})") from None
    if not is_signed_by(signal.origin, raw):
        raise AlteredSignal(signal)
    return signal


class RecentlySeen:
    """This remembers the latest values, so that repeats can be dropped."""

    def __init__(self, size: int = 4096) -> None:
        self._size = size
        self._seen: dict[object, None] = {}

    def is_new(self, value: object) -> bool:
        if value in self._seen:
            return False
        self._seen[value] = None
        if len(self._seen) > self._size:
            del self._seen[next(iter(self._seen))]
        return True
