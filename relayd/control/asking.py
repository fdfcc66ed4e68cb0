"""Asking for an action on any node. This is what commands, routes, tools and pages call."""

import asyncio
from collections.abc import Callable

import msgspec

from relayd.control import wire
from relayd.control.actions import MAX_TIMEOUT_S, Order, Peek, Request, Result, Spawn
from relayd.control.answering import Answering
from relayd.control.conversation import Conversation
from relayd.control.desk import Desk
from relayd.control.judging import Case
from relayd.control.peeking import harmless
from relayd.control.wire import Envelope
from relayd.daemon.runtime import Runtime
from relayd.names import parse_name
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.caller import Actor
from relayd.text import one_line
from relayd_auth.errors import BadInput, RelaydError, TooLarge
from relayd_sync.signals import Signal


class _Aim(msgspec.Struct, frozen=True):
    team: bytes
    sender: str
    node: bytes
    node_name: str
    target: str
    generations: dict[str, int]  # if the node is this one

    def request(self, order: Order, generations: dict[str, int]) -> Request:
        seen = generations.get(self.target, 0) if order.generation is None else order.generation
        return Request(self.sender, self.target, seen, order.timeout, order.action)


def _aim(actor: Actor, order: Order) -> _Aim:
    team = actor.team
    team.require_membership()
    if isinstance(order.action, Spawn):
        key = team.find_node(order.node) if order.node else actor.node.me
        name = parse_name(order.target, "seat")
    else:
        seat = actor.seats.find(order.target)
        if seat.is_person:
            raise BadInput(f"{order.target} is a person.", "Send them mail instead.")
        key, name = seat.node, seat.name
    generations = bindings.generations(actor.node, team.id)
    return _Aim(team.id, actor.seat.name, key, team.node_name(key), name, generations)


class Control:
    def __init__(self, runtime: Runtime) -> None:
        self.desk = Desk(runtime)
        self._runtime = runtime
        self._conversations: dict[tuple[bytes, bytes], Conversation] = {}
        Answering(self.desk)
        runtime.engine.signals.handlers |= {wire.TICKET: self._hear, wire.ANSWER: self._hear}

    def _hear(self, signal: Signal) -> None:
        envelope = msgspec.msgpack.decode(signal.payload, type=Envelope)
        if conversation := self._conversations.get((signal.origin, envelope.asker)):
            conversation.hear(signal.kind, envelope)

    async def ask(
        self,
        who: Callable[[Node], Actor],
        order: Order,
        waiting: Callable[[str], None] = lambda _: None,
    ) -> Result:
        """`waiting` gets a sentence if a person must approve. Cancelling withdraws that request."""
        order.action.check()
        if not 0 <= order.timeout <= MAX_TIMEOUT_S:
            raise TooLarge(
                f"A request may wait for up to {MAX_TIMEOUT_S} s.", "Give a shorter time-out."
            )
        aim = await self._runtime.store.read(lambda node: _aim(who(node), order))

        def held(approval: str) -> None:
            waiting(f"Waiting for a person on {aim.node_name}: relayd approve {one_line(approval)}")

        if aim.node == self._runtime.store.key.public:
            result = await self._here(
                Case(aim.team, aim.node, aim.request(order, aim.generations)), held
            )
        else:
            result = await self._there(aim, order, held)
        result.op, result.seat, result.node = order.action.op, aim.target, aim.node_name
        result.reason = one_line(result.reason)
        if result.text is not None:  # again, since the other node may not have been honest
            result.text = harmless(
                result.text, colour=isinstance(order.action, Peek) and order.action.colour
            )
        return result

    async def _here(self, case: Case, held: Callable[[str], None]) -> Result:
        withdrawn: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        async def handle() -> Result | RelaydError:
            try:
                return await self.desk.handle(case, held, withdrawn)
            except RelaydError as error:
                return error

        try:  # an action that has begun is seen to its end, and recorded, whoever is listening
            ending: Result | RelaydError = await asyncio.shield(self._runtime.tasks.start(handle()))
        finally:
            withdrawn.set_result(None)
        if isinstance(ending, RelaydError):
            raise ending
        return ending

    async def _there(self, aim: _Aim, order: Order, held: Callable[[str], None]) -> Result:
        conversation = Conversation(self._runtime, aim.team, aim.node, aim.node_name)
        self._conversations[conversation.id] = conversation
        try:
            generations = await conversation.open(order.timeout)
            return await conversation.ask(aim.request(order, generations), held)
        finally:
            del self._conversations[conversation.id]
