"""The asker's side of the wire: get a ticket, spend it on one request, and wait for the answer."""

import asyncio
from collections.abc import Callable

import msgspec

from relayd.control import wire
from relayd.control.actions import Request, Result
from relayd.control.wire import Answer, Envelope
from relayd.daemon.runtime import Runtime
from relayd.text import one_line
from relayd_auth.errors import TimedOut, Unreachable, error_for_status
from relayd_auth.sealing import Half, Seal

_ANSWER_GRACE_S = 2.0  # the target's own word that the request expired is better than ours
_ACTING_S = {"spawn": 35.0, "poke": 20.0, "stop": 8.0}


class Conversation:
    _seal: Seal

    def __init__(self, runtime: Runtime, team: bytes, node: bytes, node_name: str) -> None:
        self._signals, self._team, self._node = runtime.engine.signals, team, node
        self._context = wire.context(team, runtime.store.key.public, node)
        self._name, self._half = node_name, Half()
        self._ticket: bytes | None = None
        self._inbox: asyncio.Queue[tuple[str, Envelope]] = asyncio.Queue(16)
        self.id = (node, self._half.public)

    def hear(self, kind: str, envelope: Envelope) -> None:
        if not self._inbox.full():
            self._inbox.put_nowait((kind, envelope))

    async def open(self, seconds: float) -> dict[str, int]:
        """Return the latest generation of each seat there."""
        self._require(self._send(wire.HELLO))
        try:
            async with asyncio.timeout(min(max(seconds, 1), wire.TICKET_LASTS_S)):
                _, issued = await self._inbox.get()
            self._ticket = issued.ticket
            self._seal = self._half.join(issued.ticket or b"", self._context)
            return msgspec.msgpack.decode(self._seal.open(issued.sealed), type=dict[str, int])
        except (TimeoutError, ValueError):
            raise TimedOut(
                f"{self._name} did not answer, and nothing was asked of it.", "See `relayd status`."
            ) from None

    async def ask(self, request: Request, held: Callable[[str], None]) -> Result:
        self._require(self._send(wire.REQUEST, self._seal.close(msgspec.msgpack.encode(request))))
        patience = request.timeout + _ANSWER_GRACE_S + _ACTING_S.get(request.action.op, 0)
        try:
            async with asyncio.timeout(patience):
                while (answer := await self._answer()).result is None:
                    held(answer.approval)
                return answer.result
        except (TimeoutError, ValueError):
            raise TimedOut(
                f"{self._name} gave no answer, so the outcome is unknown.",
                "Look at `relayd audit` there before you ask again.",
            ) from None
        except asyncio.CancelledError:
            self._send(wire.WITHDRAW)
            raise

    async def _answer(self) -> Answer:
        while True:
            kind, envelope = await self._inbox.get()
            if (kind, envelope.ticket) != (wire.ANSWER, self._ticket):
                continue
            try:
                opened = self._seal.open(envelope.sealed)
            except ValueError:  # an earlier answer, sent again by a node in between
                continue
            answer = msgspec.msgpack.decode(opened, type=Answer)
            if answer.status:
                cause = f"On {self._name}: {one_line(answer.cause)}"
                raise error_for_status(answer.status)(cause, one_line(answer.next_step))
            return answer

    def _send(self, kind: str, sealed: bytes = b"") -> bool:
        packed = msgspec.msgpack.encode(Envelope(self._half.public, self._ticket, sealed))
        return self._signals.send(self._team, kind, packed, self._node)

    def _require(self, sent: bool) -> None:
        if not sent:
            raise Unreachable(
                f"{self._name} cannot be reached now, so nothing was done.",
                "See `relayd status`. Mail waits for it; control does not.",
            )
