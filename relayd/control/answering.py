"""The target's side of the wire: issuing tickets, and spending each once."""

import asyncio
import logging
import time

import msgspec

from relayd.control import wire
from relayd.control.actions import Request
from relayd.control.desk import Desk
from relayd.control.judging import Case
from relayd.control.wire import Answer, Envelope
from relayd.limiting import Buckets
from relayd.names import require_canonical
from relayd.seats import bindings
from relayd.seats.events import require_seat_name
from relayd_auth.errors import BadInput, RelaydError
from relayd_auth.sealing import Half, Seal
from relayd_sync.database import explain
from relayd_sync.signals import Signal

logger = logging.getLogger("relayd")


class _Ticket(msgspec.Struct):
    team: bytes
    origin: bytes
    seal: Seal
    expires: float


class Answering:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._runtime = desk, desk.runtime
        self._signals = self._runtime.engine.signals
        self._tickets: dict[bytes | None, _Ticket] = {}
        self._running: dict[tuple[bytes, bytes | None], asyncio.Future[None]] = {}
        self._hellos = Buckets(500, 0.02)
        self._signals.handlers |= {
            wire.HELLO: self._hello,
            wire.REQUEST: self._request,
            wire.WITHDRAW: self._withdraw,
        }
        self._signals.on_altered = self._altered

    def _altered(self, signal: Signal, neighbour: bytes) -> None:
        if signal.kind == wire.REQUEST:
            why = "A request that came through this node was altered: its signature is wrong."
            self._runtime.tasks.start(self._desk.turn_away(signal.team, neighbour, why))

    def _hello(self, signal: Signal) -> None:
        asker = msgspec.msgpack.decode(signal.payload, type=Envelope).asker
        half, now = Half(), time.monotonic()
        self._tickets = {key: each for key, each in self._tickets.items() if each.expires > now}
        if signal.target and self._hellos.take(signal.origin):
            seal = half.join(asker, wire.context(signal.team, signal.origin, signal.target))
            self._tickets[half.public] = _Ticket(
                signal.team, signal.origin, seal, now + wire.TICKET_LASTS_S
            )
            self._runtime.tasks.start(self._issue(signal, Envelope(asker, half.public), seal))

    async def _issue(self, signal: Signal, envelope: Envelope, seal: Seal) -> None:
        generations = await self._runtime.store.read(
            lambda node: bindings.generations(node, signal.team)
        )
        self._reply(signal, wire.TICKET, envelope, seal, generations)

    def _reply(
        self, signal: Signal, kind: str, envelope: Envelope, seal: Seal, content: object
    ) -> None:
        sealed = Envelope(
            envelope.asker, envelope.ticket, seal.close(msgspec.msgpack.encode(content))
        )
        self._signals.send(signal.team, kind, msgspec.msgpack.encode(sealed), signal.origin)

    def _request(self, signal: Signal) -> None:
        envelope = msgspec.msgpack.decode(signal.payload, type=Envelope)
        ticket = self._tickets.get(envelope.ticket)
        why = "Its ticket is spent, has expired, or is from before the daemon started."
        if ticket and (ticket.team, ticket.origin) == (signal.team, signal.origin):
            del self._tickets[envelope.ticket]
            try:
                if time.monotonic() < ticket.expires:
                    opened = ticket.seal.open(envelope.sealed)
                    self._runtime.tasks.start(self._serve(signal, envelope, ticket.seal, opened))
                    return
            except ValueError:
                why = "The request was altered: it does not open with its ticket."
        self._runtime.tasks.start(self._desk.turn_away(signal.team, signal.origin, why))

    def _withdraw(self, signal: Signal) -> None:
        ticket = msgspec.msgpack.decode(signal.payload, type=Envelope).ticket
        if withdrawn := self._running.pop((signal.origin, ticket), None):
            withdrawn.set_result(None)

    async def _serve(self, signal: Signal, envelope: Envelope, seal: Seal, opened: bytes) -> None:
        def reply(answer: Answer) -> None:
            self._reply(signal, wire.ANSWER, envelope, seal, answer)

        withdrawn = self._running[signal.origin, envelope.ticket] = (
            asyncio.get_running_loop().create_future()
        )
        try:
            case = Case(signal.team, signal.origin, await self._read(signal, opened))
            result = await self._desk.handle(case, lambda id: reply(Answer(approval=id)), withdrawn)
            reply(Answer(result))
        except Exception as error:
            if (why := explain(error)) is None:
                logger.exception("a control request failed")
                why = RelaydError("relayd hit an internal error.", "See daemon.log there.")
            reply(Answer(None, why.http_status, why.cause, why.next_step))
        finally:
            self._running.pop((signal.origin, envelope.ticket), None)

    async def _read(self, signal: Signal, opened: bytes) -> Request:
        try:
            request = msgspec.msgpack.decode(opened, type=Request)
            require_seat_name(request.sender)
            require_canonical(request.target, "seat")
            request.action.check()
        except (ValueError, RecursionError, BadInput) as error:
            why = f"The request is not one that this release knows: {str(error)[:200]}"
            await self._desk.turn_away(signal.team, signal.origin, why)
            raise BadInput(why, "Run the same release of relayd on both machines.") from None
        return request
