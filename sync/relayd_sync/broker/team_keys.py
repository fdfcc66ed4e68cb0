"""This module keeps a team's key ring in step with the broker, and seals and opens with it.

The keys are saved nowhere else. Each is on the broker, encrypted for each member, for as long as
anything that it sealed can be.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from relayd_sync.broker import sealing
from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.errors import BrokerDown, BrokerFull, BrokerRefused, SubjectChanged
from relayd_sync.broker.key_ring import KeyRing
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.session import BrokerSession
from relayd_sync.broker.stream_info import StoredMessage
from relayd_sync.storage.async_store import Notifier
from relayd_sync.storage.roster_state import RosterState

_CHECK_S = 30.0  # A reader is not told when messages are deleted behind it.
_TURNS = 3  # After this many lost races, a node publishes without waiting for its turn.
_MAX_UNKNOWN_KEYS = 1024


class TeamKeys:
    """This part of a session seals for the team's members, and opens what they have sealed."""

    def __init__(self, session: BrokerSession) -> None:
        names = BrokerNames(session.team)
        self.changed = Notifier()  # This node has been given a key.
        self._session = session
        self._stream, self._subject = names.stream("keys"), names.subject("keys")
        self._envelope = sealing.derive_secret(session.team, "keys")
        self._ring = KeyRing(session.store.key, session.team)
        self._lock = asyncio.Lock()
        self._roster: RosterState | None = None
        self._chosen: tuple[BrokerConnection, RosterState, bytes] | None = None
        self._unknown: set[bytes] = set()  # the ids that were looked for in vain
        self._created = ""
        self._cursor = self._messages_read = 0

    async def seal(self, subject: str, plain: bytes) -> bytes:
        """Call this after reading `plain` from the store, so that it sees every earlier removal."""
        return self._ring.seal(await self.share(), subject, plain)

    async def open(self, subject: str, sealed: bytes) -> bytes:
        """This says nothing of the sender, since a removed node still has the old keys."""
        key_id = sealed[: sealing.KEY_ID_BYTES]
        try:
            return self._ring.open(subject, sealed)
        except sealing.UnknownKey:
            if key_id in self._unknown:
                raise
        async with self._lock:  # The key was published first, but on another stream.
            await self._catch_up(self._connection())
        if len(self._unknown) >= _MAX_UNKNOWN_KEYS:
            self._unknown.clear()
        self._unknown.add(key_id)
        return self._ring.open(subject, sealed)

    async def share(self) -> bytes:
        """See that every member can get the key to seal with, and return its id."""
        roster, connection = await self._read_roster(), self._connection()
        if key_id := self._still_chosen(connection, roster):
            return key_id
        async with self._lock:
            roster = await self._read_roster()
            key_id = self._still_chosen(connection, roster) or await self._choose(
                connection, roster
            )
            self._chosen = connection, roster, key_id
            return key_id

    async def run(self, connection: BrokerConnection) -> None:
        self._unknown.clear()
        await self._check(connection)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._follow(connection))
            while True:
                await asyncio.sleep(_CHECK_S)
                await self._check(connection)

    def _connection(self) -> BrokerConnection:
        if self._session.connection is None:
            raise BrokerDown("The broker is not connected.")
        return self._session.connection

    def _still_chosen(self, connection: BrokerConnection, roster: RosterState) -> bytes | None:
        if self._chosen and self._chosen[0] is connection and self._chosen[1] is roster:
            return self._chosen[2]
        return None

    async def _read_roster(self) -> RosterState:
        team, last = self._session.team, self._roster
        roster = await self._session.store.read(lambda log: log.roster_state(team, last))
        self._roster = last if last == roster else roster
        return self._roster or roster

    async def _check(self, connection: BrokerConnection) -> None:
        async with self._lock:
            await self._catch_up(connection)
        with suppress(BrokerFull):  # Reading goes on, and whoever next seals reports it.
            await self.share()

    async def _follow(self, connection: BrokerConnection) -> None:
        async with connection.read(self._stream, self._subject, self._cursor + 1) as deliveries:
            async for delivery in deliveries:
                async with self._lock:
                    self._take(delivery.messages)
                self._report_removal(await self._read_roster())

    async def _choose(self, connection: BrokerConnection, roster: RosterState) -> bytes:
        """Many nodes may find the same thing missing. The broker lets the first one publish it."""
        key_id = self._ring.current(roster)
        is_new_connection = not self._chosen or self._chosen[0] is not connection
        if key_id and self._ring.is_shared(roster) and not is_new_connection:
            return key_id
        for turn in range(_TURNS + 1):
            await self._catch_up(connection)
            with suppress(SubjectChanged):
                after = (self._cursor if self._messages_read else 0) if turn < _TURNS else None
                await self._publish_missing(connection, roster, after)
                break
        self._report_removal(roster)
        key_id = self._ring.current(roster)
        assert key_id
        return key_id

    async def _publish_missing(
        self, connection: BrokerConnection, roster: RosterState, after: int | None
    ) -> None:
        new = [] if self._ring.current(roster) else self._ring.new_key(roster)
        for grants in [*new, *self._ring.missing_grants(roster)]:
            sealed = sealing.encrypt(self._envelope, self._subject, grants)
            seq = await connection.publish(self._subject, sealed, after=after)
            self._ring.take(grants)
            if seq == self._cursor + 1:
                self._cursor, self._messages_read = seq, self._messages_read + 1
            after = None

    async def _catch_up(self, connection: BrokerConnection) -> None:
        state = await connection.ensure_stream(self._stream, [self._subject])
        unread = state.last_seq - self._cursor
        is_whole = unread >= 0 and state.messages - unread >= self._messages_read
        if state.created != self._created or (self._cursor and not is_whole):
            self._ring.forget_grants()
            self._chosen, self._created = None, state.created
            self._cursor = self._messages_read = 0
        if state.messages and state.last_seq > self._cursor:
            self._take(await connection.read_stored(self._stream, self._subject, self._cursor + 1))
        self._cursor = max(self._cursor, state.last_seq)

    def _take(self, messages: Iterable[StoredMessage]) -> None:
        for message in messages:
            if message.seq <= self._cursor:
                continue
            self._cursor, self._messages_read = message.seq, self._messages_read + 1
            try:
                if self._ring.take(sealing.decrypt(self._envelope, self._subject, message.data)):
                    self._chosen = None
                    self.changed.notify()
            except sealing.Altered:
                self._session.report_lie("holds a forged or altered key of this team")

    def _report_removal(self, roster: RosterState) -> None:
        if self._ring.is_shut_out(roster):
            error = BrokerRefused(
                "A member has changed the team's key, and says that this node was removed.",
                "A removed key never returns. To join again, start again in a new RELAYD_HOME.",
            )
            self._session.report_trouble("removal", error)
        else:
            self._session.clear_trouble("removal")
