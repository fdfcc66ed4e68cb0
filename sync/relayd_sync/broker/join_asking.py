"""This module leaves a request to join on the broker, and waits for the inviter's answer."""

import asyncio
from contextlib import suppress

import msgspec

from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.errors import BrokerLying, BrokerRefused
from relayd_sync.broker.join_messages import JoinAnswer, JoinQuestion, JoinSubjects, pack, unpack
from relayd_sync.broker.session import BrokerSession
from relayd_sync.broker.settings import PendingJoin, save_broker, saved_brokers
from relayd_sync.broker.stream_info import StoredMessage
from relayd_sync.replication.frames import CAPABILITY
from relayd_sync.storage.log import Log

_ASK_AGAIN_S = 60.0  # The broker may have dropped the request.


class JoinAsker:
    """This is the only part of a session until the node is admitted."""

    def __init__(self, session: BrokerSession, join: PendingJoin) -> None:
        self._session = session
        self._join = join
        self._subjects = JoinSubjects(session.team, join.inviter)
        self._answer = self._subjects.answer(join.nonce)

    async def run(self, connection: BrokerConnection) -> None:
        if self._join.refusal:
            cause, next_step = self._join.refusal
            error = BrokerRefused(f"This node was not admitted. {cause}", next_step)
            self._session.report_trouble("join", error)
            return
        while not await self.check(connection):
            with suppress(TimeoutError):
                async with asyncio.timeout(_ASK_AGAIN_S):
                    if await self._wait_for_answer(connection):
                        return

    async def check(self, connection: BrokerConnection) -> bool:
        """Take the answer if there is one, and otherwise ask. Return whether it is settled."""
        if self._join.refusal:
            return True
        await self._subjects.ensure_stream(connection)
        stored = await connection.last_message(self._subjects.stream, self._answer)
        if stored and await self._take(stored):
            return True
        join, key = self._join, self._session.store.key
        subject = self._subjects.question(join.nonce)
        question = JoinQuestion(subject, key.public, join.nonce, join.secret, join.name, CAPABILITY)
        await connection.publish(subject, pack(key, join.inviter, question))
        return False

    async def _wait_for_answer(self, connection: BrokerConnection) -> bool:
        async with connection.read(self._subjects.stream, self._answer) as deliveries:
            async for delivery in deliveries:
                for stored in delivery.messages:
                    if await self._take(stored):
                        return True
        return False

    async def _take(self, stored: StoredMessage) -> bool:
        answer = unpack(self._session.store.key, self._answer, stored.data, JoinAnswer)
        if answer is None or answer.signer != self._join.inviter:
            error = BrokerLying("The broker holds an answer that is not the inviter's.")
            self._session.report_trouble("join", error)
            return False
        await self._session.store.write(lambda log: self._settle(log, answer))
        return True

    def _settle(self, log: Log, answer: JoinAnswer) -> None:
        """Saving the setting starts the session again, as a member's if the node was admitted."""
        team = self._session.team
        setting = saved_brokers(log).get(team)
        if setting is None or setting.join != self._join:
            return
        join = answer.refusal and msgspec.structs.replace(self._join, refusal=answer.refusal)
        save_broker(log, team, msgspec.structs.replace(setting, join=join))
        if join is None:
            log.resume_membership(team)
