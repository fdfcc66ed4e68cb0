"""This module adds JetStream's streams to a connection, and dials a broker."""

import asyncio
import random
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import (
    aclosing,
    asynccontextmanager,
    suppress,
)
from functools import partial
from typing import TypeVar

import msgspec
import nats.errors
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError

from relayd_sync.broker import nats_errors
from relayd_sync.broker.core_connection import TIMEOUT_S, CoreConnection
from relayd_sync.broker.errors import (
    BrokerDown,
    BrokerError,
    StreamMissing,
    SubjectChanged,
)
from relayd_sync.broker.settings import BrokerSetting
from relayd_sync.broker.stream_info import (
    StoredMessage,
    StreamDelivery,
    StreamInfoReply,
    StreamState,
)
from relayd_sync.broker.stream_reader import StreamReader

T = TypeVar("T")

_ELECTION_S = 20.0  # A cluster takes 4 to 9 s to replace a leader.
_NO_TIMEOUT_S = 3600  # `_answer` gives up long before the client would.
_REPEATS = "relayd.stored."  # The server repeats each stored message under this prefix.
_MAX_DIGITS = 20
_REPLICAS = 3
# A cluster may put a new consumer on a server that has died, and then gives no answer.
_CONSUMER_TIMEOUTS_S = (1, 1, 1, 2, 2, 2, TIMEOUT_S, TIMEOUT_S)


class BrokerConnection(CoreConnection):
    """Every method raises a `BrokerError` if the broker fails, and trusts none of its answers."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._streams = self._client.jetstream(timeout=_NO_TIMEOUT_S)
        self._is_clustered = False
        self._readers: dict[str, set[StreamReader]] = {}

    async def check_jetstream(self) -> None:
        with self._explaining():
            await self._answer(self._streams.account_info())

    async def ensure_stream(
        self,
        name: str,
        subjects: Sequence[str],
        *,
        max_age_s: float = 0,
        max_per_subject: int = -1,
    ) -> StreamState:
        """Make the stream if it is missing. One that exists keeps what its operator has set."""
        with suppress(StreamMissing):
            state = await self.stream_state(name)
            if state.replicas == _REPLICAS - 1:
                await self._add_replica(name)
            return state
        config = api.StreamConfig(
            name=name,
            subjects=list(subjects),
            max_age=max_age_s,
            max_msgs_per_subject=max_per_subject,
            storage=api.StorageType.FILE,
            republish=api.RePublish(src=">", dest=f"{_REPEATS}>"),
        )
        with self._explaining():
            replicas = _REPLICAS
            while True:
                try:
                    await self._answer(self._streams.add_stream(config, num_replicas=replicas))
                    break
                except APIError as error:
                    if error.err_code == nats_errors.NAME_IN_USE:
                        break
                    if replicas > 1 and error.err_code == nats_errors.NOT_CLUSTERED:
                        replicas = 1
                    elif replicas == _REPLICAS and error.err_code in nats_errors.TOO_FEW_SERVERS:
                        replicas -= 1
                    else:
                        raise
        return await self.stream_state(name)

    async def stream_state(self, name: str) -> StreamState:
        async def request() -> StreamState:
            try:
                reply = await self._client.request(
                    f"$JS.API.STREAM.INFO.{name}", b"", _NO_TIMEOUT_S
                )
            except nats.errors.NoRespondersError:
                raise APIError(err_code=nats_errors.NOT_ENABLED[0]) from None
            info = msgspec.json.decode(reply.data, type=StreamInfoReply)
            if info.state is None:
                raise APIError(**msgspec.structs.asdict(info.error))
            return info.stream_state(info.state)

        with self._explaining():
            state = await self._ask(request)
        self._is_clustered |= state.replicas > 1
        self._note_end(name, state.last_seq)
        return state

    async def publish(self, subject: str, data: bytes, *, after: int | None = None) -> int:
        """Store a message, and return its sequence number.

        With `after`, that must be the subject's last sequence number, which is 0 if it has none.
        """
        headers = None if after is None else {"Nats-Expected-Last-Subject-Sequence": str(after)}
        with self._explaining():
            try:
                request = partial(self._streams.publish, subject, data, headers=headers)
                stored = await self._ask(request, may_repeat=False)
                self._note_end(stored.stream, int(stored.seq))
                return int(stored.seq)
            except APIError as error:
                if headers and error.err_code == nats_errors.WRONG_LAST_SEQUENCE:
                    raise SubjectChanged("Another node wrote first.", "Try again.") from None
                raise

    async def last_message(self, stream: str, subject: str) -> StoredMessage | None:
        return await self._get(stream, None, subject)

    async def message(self, stream: str, seq: int) -> StoredMessage | None:
        return await self._get(stream, seq, None)

    async def delete(self, stream: str, seq: int) -> None:
        """The server overwrites the message's bytes. One that is already gone is no error."""
        with self._explaining():
            try:
                await self._ask(partial(self._streams.delete_msg, stream, seq))
            except APIError as error:
                if error.err_code not in nats_errors.NO_MESSAGE:
                    raise

    async def purge(self, stream: str, subject: str) -> None:
        """Delete one by one: after its own purge, nats-server 2.9.10 still counts the bytes."""
        deleted: set[int] = set()
        # Another node's deletions can make a listing end early, so it is repeated.
        while left := await self._sequence_numbers(stream, subject) - deleted:
            for seq in sorted(left):
                await self.delete(stream, seq)
            deleted |= left
            if await self.last_message(stream, subject) is None:
                return

    @asynccontextmanager
    async def read(
        self, stream: str, subject: str, start: int = 1
    ) -> AsyncIterator[AsyncIterator[StreamDelivery]]:
        """Follow the matching messages from the sequence number `start`, for ever.

        A delivery with nothing pending means that the reader has caught up, and one comes at once
        if there is nothing to read.
        """
        reader = StreamReader(
            start, partial(self.stream_state, stream), partial(self._get, stream, subject=subject)
        )

        async def on_repeat(message: Msg) -> None:
            seq = (message.headers or {}).get("Nats-Sequence", "")
            if seq.isdecimal() and len(seq) < _MAX_DIGITS:
                original = message.subject.removeprefix(_REPEATS)
                reader.note_repeat(StoredMessage(int(seq), original, message.data))

        readers = self._readers.setdefault(stream, set())
        readers.add(reader)
        try:
            subscription = self._subscribed(_REPEATS + subject, on_repeat)
            async with aclosing(reader.deliveries(subscription)) as deliveries:
                yield deliveries
        finally:
            readers.discard(reader)

    async def read_stored(self, stream: str, subject: str, start: int = 1) -> list[StoredMessage]:
        """The matching messages that the stream holds now."""
        found = []
        async with self.read(stream, subject, start) as deliveries:
            async for delivery in deliveries:
                found += delivery.messages
                if not delivery.pending:
                    break
        return found

    async def _add_replica(self, name: str) -> None:
        """A stream that was made while a server was down lacks a copy there."""
        with self._explaining(), suppress(APIError):
            config = (await self._answer(self._streams.stream_info(name))).config
            await self._answer(self._streams.update_stream(config, num_replicas=_REPLICAS))

    async def _get(self, stream: str, seq: int | None, subject: str | None) -> StoredMessage | None:
        """With both, this is the first matching message from that sequence number on."""
        with self._explaining():
            try:
                is_next = bool(seq and subject)
                found = await self._ask(
                    partial(self._streams.get_msg, stream, seq, subject, next=is_next)
                )
            except NotFoundError as error:
                if error.err_code == nats_errors.NO_STREAM:
                    raise
                return None
            return StoredMessage(int(found.seq or 0), str(found.subject), found.data or b"")

    async def _sequence_numbers(self, stream: str, subject: str) -> set[int]:
        """Only a consumer can list messages without their bytes."""
        for seconds in _CONSUMER_TIMEOUTS_S:
            arrived: asyncio.Queue[Msg] = asyncio.Queue()
            config = api.ConsumerConfig(
                name=secrets.token_hex(8),
                deliver_subject=(inbox := self._client.new_inbox()),
                filter_subject=subject,
                ack_policy=api.AckPolicy.NONE,
                headers_only=True,
                inactive_threshold=TIMEOUT_S,
                num_replicas=1,
                mem_storage=True,
            )
            found: set[int] = set()
            async with self._subscribed(inbox, arrived.put):
                with self._explaining(), suppress(TimeoutError):
                    made = await self._answer(self._streams.add_consumer(stream, config), seconds)
                    pending = made.num_pending or (made.delivered and made.delivered.consumer_seq)
                    while pending:
                        told = (await self._answer(arrived.get(), seconds)).metadata
                        found.add(told.sequence.stream)
                        pending = told.num_pending
                    return found
            if found:
                return found
        raise BrokerDown(f"The broker at {self.url} is down (no answer).")

    async def _ask(self, request: Callable[[], Awaitable[T]], *, may_repeat: bool = True) -> T:
        """Wait out a cluster's election, which costs far less than every node connecting again."""
        clock = asyncio.get_running_loop().time
        give_up = clock() + _ELECTION_S
        while True:
            try:
                return await self._answer(request())
            except (TimeoutError, NoStreamResponseError, APIError) as error:
                is_leaderless = nats_errors.is_leaderless(error)
                is_passing = is_leaderless or (may_repeat and isinstance(error, TimeoutError))
                if not (is_passing and self._is_clustered and clock() < give_up):
                    raise
            await asyncio.sleep(random.uniform(0.5, 1.5))

    def _note_end(self, stream: str, seq: int) -> None:
        for reader in self._readers.get(stream, ()):
            reader.note_end(seq)


@asynccontextmanager
async def connect(setting: BrokerSetting) -> AsyncIterator[BrokerConnection]:
    """Connect to any of the setting's servers. A refusal says more than a server that is down."""
    failures: list[BrokerError] = []
    for url in random.sample(setting.urls, len(setting.urls)):
        connection = BrokerConnection(url)
        try:
            try:
                await connection.open(setting)
            except BrokerError as error:
                failures.append(error)
                continue
            yield connection
            return
        finally:
            await connection.close()
    raise min(failures, key=lambda error: (isinstance(error, BrokerDown), error.cause))
