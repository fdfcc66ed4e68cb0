"""This module asks for an action on any node.

This is what commands, routes, tools and pages call.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

import msgspec

from relayd.common.names import parse_foreign_name
from relayd.common.text import one_line
from relayd.control import wire
from relayd.control.actions import MAX_TIMEOUT_S, ControlRequest, Peek, Result, Spawn, WireRequest
from relayd.control.approval_list import ApprovalList
from relayd.control.approval_sharing import TeamNode
from relayd.control.authorize import RequestContext, agent_seat
from relayd.control.exchange import ControlExchange
from relayd.control.executor import ControlExecutor
from relayd.control.listings import ListingOrder, decode_rows, own_rows
from relayd.control.peek import sanitize_screen
from relayd.control.request_state import RequestState, request_state
from relayd.control.server import ControlServer
from relayd.control.spawn import PrepareRoomJoin
from relayd.control.spawn_base import with_base, without_base
from relayd.control.wire import ControlEnvelope
from relayd.daemon.runtime import Runtime
from relayd.prompts.pending import PendingPrompts
from relayd.seats import bindings
from relayd.seats.caller import Actor
from relayd.store.node import Node
from relayd.tasks.own_node import in_thread
from relayd.tasks.remote_spawns import note_spawn
from relayd_auth.errors import BadInput, RelaydError, TimedOut, TooLarge, Unreachable
from relayd_sync.replication.signals import Signal

_RECHECK_S = 2.0  # A node that restarts drops what waited there, and cannot say so unasked.


class _Target(msgspec.Struct, frozen=True):
    team: bytes
    sender: str
    node: bytes
    node_name: str
    seat: str
    label: str
    generations: dict[str, int]  # if the node is this one

    def wire_request(self, request: ControlRequest, generations: dict[str, int]) -> WireRequest:
        seen = generations.get(self.seat, 0) if request.generation is None else request.generation
        return WireRequest(self.sender, self.seat, seen, request.timeout, request.action)


def _find_target(actor: Actor, request: ControlRequest) -> _Target:
    team = actor.team
    team.require_membership()
    if isinstance(request.action, Spawn):
        key = team.find_node(request.node) if request.node else actor.node.me
        name = actor.seats.first_name(parse_foreign_name(request.target, "seat"), key)
    else:
        seat = agent_seat(actor.seats, request.target)
        key, name = seat.node, seat.name
    generations = bindings.generations(actor.node, team.id)
    label = actor.seats.label(name, key)
    return _Target(team.id, actor.seat.name, key, team.node_name(key), name, label, generations)


class ControlService:
    def __init__(
        self, runtime: Runtime, prepare_room: PrepareRoomJoin, prompts: PendingPrompts | None = None
    ) -> None:
        self.executor = ControlExecutor(runtime, prepare_room, prompts or PendingPrompts(runtime))
        self._runtime = runtime
        self.approvals = ApprovalList(runtime, self.executor.local_approvals, self._send_request)
        self._exchanges: dict[tuple[bytes, bytes], ControlExchange] = {}
        ControlServer(self.executor)
        runtime.engine.signals.handlers |= {
            wire.TICKET: self._on_signal,
            wire.ANSWER: self._on_signal,
        }

    def _on_signal(self, signal: Signal) -> None:
        envelope = msgspec.msgpack.decode(signal.payload, type=ControlEnvelope)
        if exchange := self._exchanges.get((signal.origin, envelope.asker)):
            exchange.on_signal(signal.kind, envelope)

    async def ask(
        self,
        who: Callable[[Node], Actor],
        request: ControlRequest,
        waiting: Callable[[str], None] = lambda _: None,
        typed_in: dict[str, str] | None = None,
        folder: str | None = None,
    ) -> Result:
        """`waiting` gets a sentence if a person must approve. Cancelling withdraws that request.

        `folder` is the asker's, whose commit a new worktree starts from.
        """
        request.action.check()
        if not 0 <= request.timeout <= MAX_TIMEOUT_S:
            raise TooLarge(
                f"A request may wait for up to {MAX_TIMEOUT_S} s.", "Give a shorter time-out."
            )
        target = await self._runtime.store.read(lambda node: _find_target(who(node), request))
        if not (isinstance(spawn := request.action, Spawn) and spawn.worktree):
            return await self._ask_target(target, request, waiting, typed_in)

        async def ask_for(action: Spawn, remarks: list[str]) -> Result:
            order = msgspec.structs.replace(request, action=action)
            result = await self._ask_target(target, order, waiting, typed_in)
            result.reason = one_line("; ".join([result.reason, *remarks]))
            return result

        based, remarks = await in_thread(
            self._runtime.home, lambda node: with_base(who(node), spawn, target.node, folder)
        )
        try:
            return await ask_for(based, remarks)
        except BadInput as error:  # A node whose report has yet to come may be of format 1.
            if wire.UNKNOWN_REQUEST not in error.cause or "`base`" not in error.cause:
                raise
        return await ask_for(*without_base(spawn, target.node_name))

    async def _ask_target(
        self,
        target: _Target,
        request: ControlRequest,
        waiting: Callable[[str], None],
        typed_in: dict[str, str] | None,
    ) -> Result:
        def on_waiting(approval: str) -> None:
            waiting(
                f"Waiting for a person on {target.node_name}: relayd approve {one_line(approval)}"
            )

        if target.node == self._runtime.store.key.public:
            asked = target.wire_request(request, target.generations)
            context = RequestContext(target.team, target.node, asked, typed_in or {})
            result = await self._ask_local(context, on_waiting)
        else:
            exchange = ControlExchange(self._runtime, target.team, target.node, target.node_name)
            word = partial(target.wire_request, request)
            result = await self._ask_remote(exchange, request.timeout, word, on_waiting)
            if isinstance(request.action, Spawn):
                await self._runtime.store.write(
                    lambda n: note_spawn(n, target.team, target.seat, target.node, target.sender)
                )
        result.op, result.seat, result.node = request.action.op, target.label, target.node_name
        result.reason = one_line(result.reason)
        result.waiting_for = result.waiting_for and one_line(result.waiting_for)
        if result.text is not None:  # again, since the other node may not have been honest
            result.text = sanitize_screen(
                result.text, colour=isinstance(request.action, Peek) and request.action.colour
            )
        return result

    async def list_rows(self, order: ListingOrder) -> list[Any]:
        if order.node == self._runtime.store.key.public:
            rows = partial(own_rows, team=order.team, listing=order.listing)
            return await in_thread(self._runtime.home, rows)
        try:
            result = await self._send_request(
                (order.team, order.node), order.node_name, order.wire_request()
            )
        except BadInput as error:
            if wire.UNKNOWN_REQUEST not in error.cause:
                raise
            raise BadInput(
                f"{order.node_name} needs upgrading: its release gives other nodes no lists.",
                f"Run `relayd peer upgrade {order.node_name}`, or run this command there.",
            ) from None
        return decode_rows(order, result.text or "")

    async def _send_request(self, where: TeamNode, node_name: str, request: WireRequest) -> Result:
        if where[1] == self._runtime.store.key.public:
            return await self._ask_local(RequestContext(*where, request), lambda _: None)
        exchange = ControlExchange(self._runtime, *where, node_name)
        return await self._ask_remote(exchange, request.timeout, lambda _: request, lambda _: None)

    async def _ask_local(
        self, context: RequestContext, on_waiting: Callable[[str], None]
    ) -> Result:
        withdrawn: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        async def handle() -> Result | RelaydError:
            try:
                return await self.executor.handle(context, on_waiting, withdrawn)
            except RelaydError as error:
                return error

        try:  # an action that has begun is seen to its end, and recorded, whoever is listening
            outcome: Result | RelaydError = await asyncio.shield(
                self._runtime.tasks.start(handle())
            )
        finally:
            withdrawn.set_result(None)
        if isinstance(outcome, RelaydError):
            raise outcome
        return outcome

    async def _ask_remote(
        self,
        exchange: ControlExchange,
        timeout: float,
        word: Callable[[dict[str, int]], WireRequest],
        on_waiting: Callable[[str], None],
    ) -> Result:
        """`word` makes the request, given the generation of each seat there."""
        held: asyncio.Queue[str] = asyncio.Queue()

        def on_held(approval: str) -> None:
            held.put_nowait(approval)
            on_waiting(approval)

        with self._listening(exchange):
            request = word(await exchange.open(timeout))
            asking = asyncio.ensure_future(exchange.ask(request, on_held))
            watching = asyncio.ensure_future(self._until_lost(exchange, held))
            try:
                await asyncio.wait([asking, watching], return_when=asyncio.FIRST_COMPLETED)
                return asking.result() if asking.done() else watching.result()
            finally:
                watching.cancel()
                asking.cancel()
                await asyncio.wait([asking])  # It withdraws the request as it ends.

    async def _until_lost(self, exchange: ControlExchange, held: asyncio.Queue[str]) -> NoReturn:
        """Raise once a request that waited for a person has ended, and no answer has come."""
        request, state = await held.get(), RequestState()
        while True:
            await asyncio.sleep(_RECHECK_S)
            if state.outcome and not state.is_unfinished:
                raise TimedOut(
                    f"On {exchange.node_name} the request no longer waits: {state}.",
                    "Ask again if it is still needed.",
                )
            with suppress(Unreachable, TimedOut):
                state = await self.state_of(exchange.where, exchange.node_name, request)

    async def state_of(self, where: TeamNode, node_name: str, request: str) -> RequestState:
        """Say how a request stands that this node asked for or answered."""
        if where[1] == self._runtime.store.key.public:
            return await self._runtime.store.read(lambda n: request_state(n, *where, request))
        exchange = ControlExchange(self._runtime, *where, node_name)
        with self._listening(exchange):
            return await exchange.query(request)

    @contextmanager
    def _listening(self, exchange: ControlExchange) -> Iterator[None]:
        self._exchanges[exchange.id] = exchange
        try:
            yield
        finally:
            del self._exchanges[exchange.id]
