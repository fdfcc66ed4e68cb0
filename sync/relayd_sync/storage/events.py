"""This module defines an event as it is signed, stored and forwarded."""

from typing import Annotated

import msgspec
from cryptography.hazmat.primitives import hashes

from relayd_auth.keys import KEY_BYTES, SigningKey, is_signed_by, message_of

STUB_TAG = "relayd.stub.1"
MAX_EVENT_BYTES = 2 * 1024 * 1024
NONCE_BYTES = 8
# A hybrid time may pass this only one step at a time, so no member can exhaust the counter.
MAX_CLAIMED_TIME = 2**61
LAST_WALL_MS = 253_402_214_400_000  # 9999-12-31, the last day that can be shown

Hash = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
Key = Annotated[bytes, msgspec.Meta(min_length=KEY_BYTES, max_length=KEY_BYTES)]
StreamId = Annotated[
    bytes, msgspec.Meta(min_length=KEY_BYTES + NONCE_BYTES, max_length=KEY_BYTES + NONCE_BYTES)
]
PositiveInt = Annotated[int, msgspec.Meta(ge=1, le=2**62)]
WallMs = Annotated[int, msgspec.Meta(ge=0, le=LAST_WALL_MS)]


class ProtocolViolation(Exception):
    """A peer sent what no honest node sends. The text completes "That node ..."."""


class Event(msgspec.Struct, array_like=True, frozen=True, gc=False, tag="relayd.event.1"):
    """The tag versions the format, and keeps these bytes apart from all else that a key signs."""

    team: Hash | None  # None in a team's first event, whose id is the team's id
    stream: StreamId  # the author's key, then a nonce
    seq: PositiveInt
    prev: Hash | None
    deps: tuple[Hash, ...]
    wall_ms: WallMs
    hlc: PositiveInt
    kind: Annotated[str, msgspec.Meta(max_length=64)]
    payload: bytes

    @property
    def author(self) -> bytes:
        return author_of(self.stream)

    @property
    def parents(self) -> tuple[bytes, ...]:
        return self.deps if self.prev is None else (self.prev, *self.deps)


class Stub(Event, frozen=True, gc=False, tag=STUB_TAG):
    """A stub is an erased event: its place in the log, and its payload without the text.

    The author's signature covered that text, so whoever erased it signs the stub.
    """

    id: Hash
    eraser: Key
    appointment: bytes | None  # the signed event that made the eraser an admin, if it acts as one


class SignedEvent(msgspec.Struct, frozen=True, gc=False):
    """This is an event whose signature is known to be good."""

    id: bytes
    raw: bytes
    event: Event

    @property
    def team(self) -> bytes:
        return self.event.team or self.id


_decoder = msgspec.msgpack.Decoder(Event | Stub)


def author_of(stream: bytes) -> bytes:
    return stream[:KEY_BYTES]


def sha256(content: bytes) -> bytes:
    """Not hashlib's, which would have every `send` load a second OpenSSL."""
    digest = hashes.Hash(hashes.SHA256())
    digest.update(content)
    return digest.finalize()


def id_of(raw: bytes) -> bytes:
    return sha256(message_of(raw))


def is_stub(raw: bytes) -> bool:
    return raw.startswith(STUB_TAG.encode(), 2)  # after one byte each for the array and the string


def decode(raw: bytes) -> Event:
    """Decode without checking the signature, for bytes that come from the store."""
    event: Event = _decoder.decode(message_of(raw))
    return event


def sign(key: SigningKey, event: Event) -> SignedEvent:
    raw = key.sign(msgspec.msgpack.encode(event))
    return SignedEvent(id_of(raw), raw, event)


def check(team: bytes, raw: bytes) -> SignedEvent:
    """Apply every test that needs no other event."""
    if len(raw) > MAX_EVENT_BYTES:
        raise ProtocolViolation(f"sent an event of more than {MAX_EVENT_BYTES} bytes")
    try:
        event = decode(raw)
    except (ValueError, RecursionError) as error:
        raise ProtocolViolation(f"sent an event that cannot be decoded ({error})") from None
    signer, event_id = (
        (event.eraser, event.id) if isinstance(event, Stub) else (event.author, id_of(raw))
    )
    if not is_signed_by(signer, raw):
        raise ProtocolViolation("sent an event that was altered, or written in another node's name")
    if isinstance(event, Stub) and not (is_stub(raw) and event.team):
        raise ProtocolViolation("sent a malformed stub")
    signed = SignedEvent(event_id, raw, event)
    if signed.team != team:
        raise ProtocolViolation("sent an event of another team")
    if (event.prev is None) != (event.seq == 1) or (event.team is None) == bool(event.parents):
        raise ProtocolViolation("sent an event that is not chained to the log")
    return signed
