"""This module answers the requests to join that wait on the broker for this node."""

import asyncio

from relayd_auth.errors import BadInput, Refused
from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.errors import BrokerFull
from relayd_sync.broker.join_messages import JoinAnswer, JoinQuestion, JoinSubjects, pack, unpack
from relayd_sync.broker.session import BrokerSession
from relayd_sync.broker.stream_info import StoredMessage
from relayd_sync.broker.team_keys import TeamKeys

_FULL_RETRY_S = 5.0


class JoinAnswerer:
    """This part of a session redeems invitations, as the peer API does for a link."""

    def __init__(self, session: BrokerSession, keys: TeamKeys) -> None:
        self._session = session
        self._keys = keys
        self._subjects = JoinSubjects(session.team, session.store.key.public)
        self._answering = asyncio.Lock()

    async def run(self, connection: BrokerConnection) -> None:
        while True:
            try:
                await self._read(connection, follow=True)
            except BrokerFull as error:  # The other parts go on, and may make room.
                self._session.report_trouble("joins", error, 2 * _FULL_RETRY_S)
                await asyncio.sleep(_FULL_RETRY_S)

    async def check(self, connection: BrokerConnection) -> None:
        """Answer every request that waits now."""
        await self._read(connection, follow=False)

    async def _read(self, connection: BrokerConnection, *, follow: bool) -> None:
        await self._subjects.ensure_stream(connection)
        async with connection.read(self._subjects.stream, self._subjects.questions) as deliveries:
            async for delivery in deliveries:
                for stored in delivery.messages:
                    await self._session.wait_for_log(connection)  # The asker may have left since.
                    async with self._answering:
                        await self._answer(connection, stored)
                        await connection.delete(self._subjects.stream, stored.seq)
                if not (follow or delivery.pending):
                    return

    async def _answer(self, connection: BrokerConnection, stored: StoredMessage) -> None:
        team, store = self._session.team, self._session.store
        asked = unpack(store.key, stored.subject, stored.data, JoinQuestion)
        if asked is None or stored.subject != self._subjects.question(asked.nonce):
            return
        refusal = None
        try:
            await store.write(
                lambda log: log.admit_invited(
                    team, asked.signer, asked.name, asked.secret, may_be_replay=True
                )
            )
        except (Refused, BadInput) as error:
            refusal = error.cause, error.next_step
        else:
            await self._keys.share()
        subject = self._subjects.answer(asked.nonce)
        answer = JoinAnswer(subject, store.key.public, refusal)
        await connection.publish(subject, pack(store.key, asked.signer, answer))
