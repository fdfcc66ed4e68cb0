"""This module tells a wiped stream from one that has only let its old messages expire."""

import asyncio
import time

from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.errors import BrokerWiped
from relayd_sync.broker.log_progress import LogProgress
from relayd_sync.broker.session import BrokerSession
from relayd_sync.broker.stream_info import StreamState

MAX_AGE_S = 7 * 24 * 3600.0
_SECOND_LOOK_S = 1.0
_SHOW_WIPED_S = 600.0


def report_wipe(session: BrokerSession) -> None:
    error = BrokerWiped("The broker has lost this team's messages.")
    session.report_trouble("log wiped", error, _SHOW_WIPED_S)


async def is_another_stream(
    connection: BrokerConnection, name: str, state: StreamState, progress: LogProgress
) -> bool:
    """The last message that was read says more than `created`, which a restored stream keeps."""
    if progress.read_ending and (message := await connection.message(name, progress.read_seq)):
        return not message.data.endswith(progress.read_ending)
    return progress.created not in ("", state.created)


async def was_emptied(
    connection: BrokerConnection, name: str, state: StreamState, progress: LogProgress, read: int
) -> bool:
    """`read` is the last message that had been read before `state` was asked for."""
    if state.last_seq < read:
        await asyncio.sleep(_SECOND_LOOK_S)  # A server that has just come back may be behind.
        return (await connection.stream_state(name)).last_seq < read
    if progress.published is None:
        return False
    seq, sent_at = progress.published
    return state.first_seq > seq and should_have_kept(state, sent_at)


def should_have_kept(state: StreamState, sent_at: float) -> bool:
    """Whether none of the stream's limits explains the loss of a message of this age."""
    may_have_expired = 0 < state.max_age_s < 2 * abs(time.time() - sent_at)
    is_at_limit = 0 < state.max_bytes < 2 * state.bytes or 0 < state.max_messages <= state.messages
    return not (may_have_expired or is_at_limit)
