"""This module runs the target's side of the wire: issuing tickets, and spending each once."""

import asyncio
import logging

import msgspec

from relayd.common.names import require_canonical
from relayd.control import wire
from relayd.control.actions import Listing, WireRequest
from relayd.control.authorize import RequestContext
from relayd.control.executor import ControlExecutor
from relayd.control.request_state import request_state
from relayd.control.wire import ControlEnvelope, ControlReply
from relayd.seats import bindings
from relayd.seats.events import require_seat_name
from relayd.system.clock import seconds_since_boot
from relayd_auth.errors import BadInput, RelaydError
from relayd_auth.policy import ANY
from relayd_auth.secure_channel import EphemeralKey, SecureChannel
from relayd_sync.replication.signals import Signal
from relayd_sync.storage.database import explain
from relayd_sync.util.ratelimit import TokenBuckets

logger = logging.getLogger("relayd")


class _Ticket(msgspec.Struct):
    team: bytes
    origin: bytes
    channel: SecureChannel
    expires: float


class ControlServer:
    def __init__(self, executor: ControlExecutor) -> None:
        self._executor, self._runtime = executor, executor.runtime
        self._signals = self._runtime.engine.signals
        self._tickets: dict[bytes | None, _Ticket] = {}
        self._running: dict[tuple[bytes, bytes | None], asyncio.Future[None]] = {}
        self._hello_limits = TokenBuckets(500, 0.02)
        self._signals.handlers |= {
            wire.HELLO: self._on_hello,
            wire.REQUEST: self._on_request,
            wire.WITHDRAW: self._on_withdraw,
            wire.QUERY: self._on_request,
        }
        self._signals.on_altered = self._on_altered

    def _on_altered(self, signal: Signal, neighbour: bytes) -> None:
        if signal.kind == wire.REQUEST:
            why = "A request that came through this node was altered: its signature is wrong."
            self._runtime.tasks.start(self._executor.record_rejected(signal.team, neighbour, why))

    def _on_hello(self, signal: Signal) -> None:
        asker = msgspec.msgpack.decode(signal.payload, type=ControlEnvelope).asker
        key_pair, now = EphemeralKey(), seconds_since_boot()
        self._tickets = {key: each for key, each in self._tickets.items() if each.expires > now}
        if signal.target and self._hello_limits.take(signal.origin):
            channel = key_pair.derive_channel(
                asker, wire.context(signal.team, signal.origin, signal.target)
            )
            self._tickets[key_pair.public] = _Ticket(
                signal.team, signal.origin, channel, now + wire.TICKET_TTL_S
            )
            self._runtime.tasks.start(
                self._issue_ticket(signal, ControlEnvelope(asker, key_pair.public), channel)
            )

    async def _issue_ticket(
        self, signal: Signal, envelope: ControlEnvelope, channel: SecureChannel
    ) -> None:
        generations = await self._runtime.store.read(
            lambda node: bindings.generations(node, signal.team)
        )
        self._reply(signal, wire.TICKET, envelope, channel, generations)

    def _reply(
        self,
        signal: Signal,
        kind: str,
        envelope: ControlEnvelope,
        channel: SecureChannel,
        content: object,
    ) -> None:
        sealed = ControlEnvelope(
            envelope.asker, envelope.ticket, channel.encrypt(msgspec.msgpack.encode(content))
        )
        self._signals.send(signal.team, kind, msgspec.msgpack.encode(sealed), signal.origin)

    def _on_request(self, signal: Signal) -> None:
        envelope = msgspec.msgpack.decode(signal.payload, type=ControlEnvelope)
        ticket = self._tickets.get(envelope.ticket)
        why = "Its ticket was already used, has expired, or is from before the daemon started."
        if ticket and (ticket.team, ticket.origin) == (signal.team, signal.origin):
            del self._tickets[envelope.ticket]
            try:
                if seconds_since_boot() < ticket.expires:
                    opened = ticket.channel.decrypt(envelope.sealed)
                    serve = self._tell_state if signal.kind == wire.QUERY else self._serve
                    self._runtime.tasks.start(serve(signal, envelope, ticket.channel, opened))
                    return
            except ValueError:
                why = "The request was altered: it does not open with its ticket."
        self._runtime.tasks.start(self._executor.record_rejected(signal.team, signal.origin, why))

    async def _tell_state(
        self, signal: Signal, envelope: ControlEnvelope, channel: SecureChannel, opened: bytes
    ) -> None:
        request = opened.decode(errors="replace")
        state = await self._runtime.store.read(
            lambda node: request_state(node, signal.team, signal.origin, request)
        )
        self._reply(signal, wire.ANSWER, envelope, channel, state)

    def _on_withdraw(self, signal: Signal) -> None:
        ticket = msgspec.msgpack.decode(signal.payload, type=ControlEnvelope).ticket
        if withdrawn := self._running.pop((signal.origin, ticket), None):
            withdrawn.set_result(None)

    async def _serve(
        self, signal: Signal, envelope: ControlEnvelope, channel: SecureChannel, opened: bytes
    ) -> None:
        def reply(answer: ControlReply) -> None:
            self._reply(signal, wire.ANSWER, envelope, channel, answer)

        withdrawn = self._running[signal.origin, envelope.ticket] = (
            asyncio.get_running_loop().create_future()
        )
        try:
            context = RequestContext(
                signal.team, signal.origin, await self._decode_request(signal, opened)
            )
            result = await self._executor.handle(
                context, lambda id: reply(ControlReply(approval=id)), withdrawn
            )
            reply(ControlReply(result))
        except Exception as error:
            if (why := explain(error)) is None:
                logger.exception("a control request failed")
                why = RelaydError("relayd hit an internal error.", "See daemon.log there.")
            reply(ControlReply(None, why.http_status, why.cause, why.next_step, step=why.step))
        finally:
            self._running.pop((signal.origin, envelope.ticket), None)

    async def _decode_request(self, signal: Signal, opened: bytes) -> WireRequest:
        try:
            request = msgspec.msgpack.decode(opened, type=WireRequest)
            require_seat_name(request.sender)
            if not (isinstance(request.action, Listing) and request.target == ANY):
                require_canonical(request.target, "seat")
            request.action.check()
        except (ValueError, RecursionError, BadInput) as error:
            why = f"{wire.UNKNOWN_REQUEST}: {str(error)[:200]}"
            await self._executor.record_rejected(signal.team, signal.origin, why)
            raise BadInput(why, "Run the same release of relayd on both machines.") from None
        return request
