"""This module defines what a team's log stream holds, once each message is opened."""

from typing import Annotated, Literal

import msgspec

from relayd_auth.keys import is_signed_by, message_of
from relayd_sync.storage import events
from relayd_sync.storage.clock import Clock
from relayd_sync.storage.events import Hash, Key, Stub

MAX_PIECES = 1024

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class LogBatch(msgspec.Struct, tag="batch"):
    """A batch has signed events, parents first."""

    events: list[bytes]
    in_turn: bool = False  # Its sender has the turn to publish what the broker lacks.


class RepairRequest(msgspec.Struct, tag="request"):
    """Its sender may have missed something, and asks for all that lies beyond its clock."""

    clock: Clock


class Checkpoint(msgspec.Struct, tag="checkpoint"):
    """Everything in this clock has been published, so a reader that lacks any of it has lost it."""

    clock: Clock


class Turn(msgspec.Struct, tag="turn"):
    """Of several nodes that could publish the same events, the first to take the turn does."""

    is_over: bool = False


class Deletion(msgspec.Struct, tag="deletion"):
    """Its sender deletes these messages, so their absence is no fault of the broker's."""

    seqs: list[Count]


Statement = LogBatch | RepairRequest | Checkpoint | Turn | Deletion


class Envelope(msgspec.Struct, array_like=True):
    """An envelope is signed, since a removed node can still seal with an old key.

    Its sender's `read_to` and `count` only grow, which shows a message that is replayed.
    """

    tag: Literal["relayd.broker.log.1"]
    team: Hash
    sender: Key
    read_to: Count  # the last message that the sender had read
    count: Count
    statement: msgspec.Raw

    def content(self) -> Statement | None:
        """None for a statement of a later release."""
        try:
            found: Statement = _statements.decode(self.statement)
        except (ValueError, RecursionError):
            return None
        return found


class Piece(msgspec.Struct, array_like=True, tag="piece"):
    """A piece is the start or the middle of an envelope that is too large for one message."""

    data: bytes
    event: Hash | None  # the event whose text it holds, by which an erasure finds it


class Ending(msgspec.Struct, array_like=True, tag="ending"):
    """An ending is a signed envelope, or the rest of one after the pieces that it names."""

    data: bytes
    event: Hash | None = None
    pieces: Annotated[list[Count], msgspec.Meta(max_length=MAX_PIECES)] = []


_statements = msgspec.msgpack.Decoder(Statement)
_parts = msgspec.msgpack.Decoder(Piece | Ending)
_envelopes = msgspec.msgpack.Decoder(Envelope)


def claimed_id(raw: bytes) -> bytes:
    """The id of an event, or of the one that a stub stands for. No signature is checked."""
    event = events.decode(raw) if events.is_stub(raw) else None
    return event.id if isinstance(event, Stub) else events.id_of(raw)


def decode_part(plain: bytes) -> Piece | Ending | None:
    try:
        part: Piece | Ending = _parts.decode(plain)
    except (ValueError, RecursionError):
        return None
    return part


def verified_envelope(team: bytes, signed: bytes) -> Envelope | None:
    try:
        envelope = _envelopes.decode(message_of(signed))
    except (ValueError, RecursionError):
        return None
    return envelope if envelope.team == team and is_signed_by(envelope.sender, signed) else None
