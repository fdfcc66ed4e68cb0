"""This module writes and opens the messages of a team's log stream, over one connection."""

import asyncio
import itertools
import time
from collections.abc import Sequence

import msgspec

from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.coverage import Span
from relayd_sync.broker.errors import BrokerRefused, StreamMissing
from relayd_sync.broker.log_messages import (
    MAX_PIECES,
    Ending,
    Envelope,
    LogBatch,
    Piece,
    Statement,
    claimed_id,
    decode_part,
    verified_envelope,
)
from relayd_sync.broker.log_progress import LogProgress
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.session import BrokerSession
from relayd_sync.broker.stream_info import StoredMessage
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.storage import events
from relayd_sync.storage.async_store import Notifier

_BATCH_BYTES = 256 * 1024  # A slow uplink must finish a message before its answer is overdue.
_ENVELOPE_BYTES = 384
_MIN_PAYLOAD_BYTES = 16 * 1024

_counts = itertools.count()


class Sent(msgspec.Struct, frozen=True):
    """This is a message of this node's that has yet to come back from the broker."""

    sealed: bytes
    envelope: Envelope | None  # None for a piece
    statement: Statement
    spans: Sequence[Span]


class LogStream:
    """Whoever changes `progress` holds `lock`, so an event is never seen half-way in or out."""

    def __init__(
        self, session: BrokerSession, connection: BrokerConnection, progress: LogProgress
    ) -> None:
        names = BrokerNames(session.team)
        self.name, self.subject = names.stream("log"), names.subject("log")
        self.session, self.connection, self.progress = session, connection, progress
        self.team, self.store, self.me = session.team, session.store, session.store.key.public
        self.keys = session.part(TeamKeys)
        self.lock = asyncio.Lock()
        self.advanced = Notifier()  # More of the stream has been read.
        self.sent: dict[int, Sent] = {}
        self.last_sent_seq = 0
        if connection.max_payload < _MIN_PAYLOAD_BYTES:
            raise BrokerRefused(
                "The broker takes only very small messages.",
                "Raise `max_payload` in the server's configuration to 32KB or more.",
            )
        self.batch_bytes = min(_BATCH_BYTES, connection.max_payload) - 2 * _ENVELOPE_BYTES

    async def publish(self, statement: Statement, spans: Sequence[Span] = ()) -> int:
        """The caller holds the lock. `spans` says where a batch's events lie in the log."""
        read_to, content = self.progress.read_seq, msgspec.Raw(msgspec.msgpack.encode(statement))
        envelope = Envelope(
            "relayd.broker.log.1", self.team, self.me, read_to, next(_counts), content
        )
        signed = self.store.key.sign(msgspec.msgpack.encode(envelope))
        ending = Ending(signed)
        if len(signed) > self.batch_bytes + _ENVELOPE_BYTES:
            if isinstance(statement, LogBatch):  # Only a single event is this large.
                ending.event = claimed_id(statement.events[0])
            size = self.batch_bytes - MAX_PIECES * 9  # This leaves room for the pieces' numbers.
            *pieces, ending.data = (signed[at : at + size] for at in range(0, len(signed), size))
            for data in pieces:
                ending.pieces.append(await self._send(Piece(data, ending.event), None, statement))
        seq = await self._send(ending, envelope, statement, spans)
        self.progress.coverage.add(spans)
        return seq

    async def open_part(self, message: StoredMessage) -> Piece | Ending | None:
        """None for a later release's. It raises `Unreadable` for what it cannot unseal."""
        return decode_part(await self.keys.open(self.subject, message.data))

    async def open_envelope(self, ending: Ending) -> Envelope | None:
        """None if a piece has gone, or the signature is not good."""
        signed = bytearray()
        for seq in ending.pieces:
            message = await self.connection.message(self.name, seq)
            piece = message and await self.open_part(message)
            if not isinstance(piece, Piece) or len(signed) > 4 * events.MAX_EVENT_BYTES:
                return None
            signed += piece.data
        return verified_envelope(self.team, bytes(signed) + ending.data)

    async def _send(
        self,
        part: Piece | Ending,
        envelope: Envelope | None,
        statement: Statement,
        spans: Sequence[Span] = (),
    ) -> int:
        sealed = await self.keys.seal(self.subject, msgspec.msgpack.encode(part))
        seq = await self.connection.publish(self.subject, sealed)
        if seq <= max(self.progress.read_seq, self.last_sent_seq):
            raise StreamMissing("The broker has lost messages of this team.")
        self.sent[seq] = Sent(sealed, envelope, statement, spans)
        self.last_sent_seq = seq
        self.progress.published = seq, time.time()
        return seq
