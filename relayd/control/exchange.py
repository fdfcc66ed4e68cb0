"""This module gets a ticket, spends it on one request, and waits for the answer."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from relayd.common.text import one_line
from relayd.control import wire
from relayd.control.actions import Result, WireRequest
from relayd.control.request_state import RequestState
from relayd.control.wire import ControlEnvelope, ControlReply
from relayd.daemon.runtime import Runtime
from relayd_auth.errors import BadInput, TimedOut, Unreachable, error_for_status
from relayd_auth.secure_channel import EphemeralKey, SecureChannel

_ANSWER_GRACE_S = 2.0  # the target's own report that the request expired is better than ours
_QUERY_TIME_S = 5.0
_FIRST_REPEAT_S = 0.5
_ACTION_TIME_S = {"spawn": 60.0, "poke": 20.0, "stop": 8.0}


class ControlExchange:
    _channel: SecureChannel

    def __init__(self, runtime: Runtime, team: bytes, node: bytes, node_name: str) -> None:
        self._signals, self._team, self._node = runtime.engine.signals, team, node
        self._stepped, self._connecting_until = runtime.engine.stepped, runtime.connecting_until
        self._context = wire.context(team, runtime.store.key.public, node)
        self.node_name, self._ephemeral_key = node_name, EphemeralKey()
        self._ticket: bytes | None = None
        self._inbox: asyncio.Queue[tuple[str, ControlEnvelope]] = asyncio.Queue(16)
        self.where = (team, node)
        self.id = (node, self._ephemeral_key.public)

    def on_signal(self, kind: str, envelope: ControlEnvelope) -> None:
        if not self._inbox.full():
            self._inbox.put_nowait((kind, envelope))

    async def open(self, seconds: float) -> dict[str, int]:
        """Return the latest generation of each seat there."""
        while not (sent := self._send(wire.HELLO)) and time.monotonic() < self._connecting_until:
            await self._stepped.wait(self._stepped.count, self._connecting_until - time.monotonic())
        self._require_sent(sent)
        try:
            async with asyncio.timeout(min(max(seconds, 1), wire.TICKET_TTL_S)):
                issued = await self._issued_ticket()
            self._ticket = issued.ticket
            self._channel = self._ephemeral_key.derive_channel(issued.ticket or b"", self._context)
            return msgspec.msgpack.decode(self._channel.decrypt(issued.sealed), type=dict[str, int])
        except (TimeoutError, ValueError):
            raise TimedOut(
                f"{self.node_name} did not answer, and nothing was asked of it.",
                "See `relayd status`.",
            ) from None

    async def _issued_ticket(self) -> ControlEnvelope:
        """The hello is repeated, since a node that has just come may not have a way back yet."""
        pause = _FIRST_REPEAT_S
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    return (await self._inbox.get())[1]
            self._send(wire.HELLO)
            pause *= 2

    async def ask(self, request: WireRequest, on_waiting: Callable[[str], None]) -> Result:
        self._require_sent(
            self._send(wire.REQUEST, self._channel.encrypt(msgspec.msgpack.encode(request)))
        )
        timeout = request.timeout + _ANSWER_GRACE_S + _ACTION_TIME_S.get(request.action.op, 0)
        try:
            async with asyncio.timeout(timeout):
                while (answer := await self._answer()).result is None:
                    on_waiting(answer.approval)
                return answer.result
        except (TimeoutError, ValueError):
            raise TimedOut(
                f"{self.node_name} gave no answer, so the outcome is unknown.",
                "Look at `relayd audit` there before you ask again.",
            ) from None
        except asyncio.CancelledError:
            self._send(wire.WITHDRAW)
            raise

    async def query(self, request: str) -> RequestState:
        """Ask how an earlier request stands. The state is empty if the node does not say."""
        await self.open(_QUERY_TIME_S)
        self._require_sent(self._send(wire.QUERY, self._channel.encrypt(request.encode())))
        try:
            async with asyncio.timeout(_QUERY_TIME_S):
                return msgspec.msgpack.decode(await self._opened_answer(), type=RequestState)
        except (TimeoutError, ValueError):
            return RequestState()

    async def _opened_answer(self) -> bytes:
        while True:
            kind, envelope = await self._inbox.get()
            if (kind, envelope.ticket) == (wire.ANSWER, self._ticket):
                # It fails for an earlier answer, sent again by a node in between.
                with suppress(ValueError):
                    return self._channel.decrypt(envelope.sealed)

    async def _answer(self) -> ControlReply:
        opened = await self._opened_answer()
        answer = msgspec.msgpack.decode(opened, type=ControlReply)
        if answer.status and answer.cause.startswith(wire.UNKNOWN_REQUEST):
            raise BadInput(
                f"{self.node_name} needs upgrading, and did nothing. {one_line(answer.cause)}",
                "Upgrade relayd there, or leave out what it does not know.",
            )
        if answer.status:
            cause = f"On {self.node_name}: {one_line(answer.cause)}"
            kind_of_error, words = error_for_status(answer.status), one_line(answer.next_step)
            error = kind_of_error(cause, answer.step)
            # The parts are another node's text, so they count only if they say the same.
            raise error if error.next_step == words else kind_of_error(cause, words)
        return answer

    def _send(self, kind: str, sealed: bytes = b"") -> bool:
        packed = msgspec.msgpack.encode(
            ControlEnvelope(self._ephemeral_key.public, self._ticket, sealed)
        )
        return self._signals.send(self._team, kind, packed, self._node)

    def _require_sent(self, sent: bool) -> None:
        if not sent:
            raise Unreachable(
                f"{self.node_name} cannot be reached now, so nothing was done.",
                "See `relayd status`. Mail waits for it; control does not.",
            )
