"""This module lets a sync deal with requests to join first, as both their ends may soon sleep."""

import asyncio
from contextlib import suppress

from relayd_sync.broker.errors import BrokerError
from relayd_sync.broker.join_answering import JoinAnswerer
from relayd_sync.broker.join_asking import JoinAsker
from relayd_sync.broker.session import BrokerSession
from relayd_sync.broker.sessions import BrokerSessions


async def settle_joins(sessions: BrokerSessions) -> None:
    await asyncio.gather(*map(_check, sessions.by_team.values()))
    await sessions.refresh()


async def _check(session: BrokerSession) -> None:
    if connection := await session.connect_now():
        with suppress(BrokerError):  # The session meets the same failure, and reports it.
            if session.setting.join:
                await session.part(JoinAsker).check(connection)
            else:
                await session.part(JoinAnswerer).check(connection)
