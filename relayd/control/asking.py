"""Asking for an action on any node. This is what commands, routes, tools and pages call."""

import asyncio
from collections.abc import Callable

import msgspec

from relayd.control import wire
from relayd.control.actions import MAX_TIMEOUT_S, Order, Peek, Request, Result, Spawn
from relayd.control.answering import Answering
from relayd.control.desk import Desk
from relayd.control.judging import Case
from relayd.control.peeking import harmless
from relayd.control.wire import Answer, Envelope
from relayd.daemon.runtime import Runtime
from relayd.names import parse_name
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.caller import Actor
from relayd.text import one_line
from relayd_auth.errors import (
    BadInput,
    RelaydError,
    TimedOut,
    TooLarge,
    Unreachable,
    error_for_status,
)
from relayd_auth.sealing import Half, Seal
from relayd_sync.signals import Signal

_ANSWER_GRACE_S = 2.0  # the target's own word that the request expired is better than ours
_ACTING_S = {"spawn": 35.0, "poke": 20.0, "stop": 3.0}


class _Aim(msgspec.Struct, frozen=True):
    team: bytes
    sender: str
    node: bytes
    node_name: str
    target: str
    generations: dict[str, int]  # if the node is this one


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
        self._runtime, self._signals = runtime, runtime.engine.signals
        self._listening: dict[tuple[bytes, bytes], asyncio.Queue[tuple[str, Envelope]]] = {}
        Answering(self.desk)
        self._signals.handlers |= {wire.TICKET: self._hear, wire.ANSWER: self._hear}

    def _hear(self, signal: Signal) -> None:
        envelope = msgspec.msgpack.decode(signal.payload, type=Envelope)
        if (queue := self._listening.get((signal.origin, envelope.asker))) and not queue.full():
            queue.put_nowait((signal.kind, envelope))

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

        def request(generations: dict[str, int]) -> Request:
            generation = (
                generations.get(aim.target, 0) if order.generation is None else order.generation
            )
            return Request(aim.sender, aim.target, generation, order.timeout, order.action)

        def held(approval: str) -> None:
            waiting(f"Waiting for a person on {aim.node_name}: relayd approve {one_line(approval)}")

        if aim.node == self._runtime.store.key.public:
            result = await self._here(Case(aim.team, aim.node, request(aim.generations)), held)
        else:
            result = await self._there(aim, order, request, held)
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

    async def _there(
        self,
        aim: _Aim,
        order: Order,
        request: Callable[[dict[str, int]], Request],
        held: Callable[[str], None],
    ) -> Result:
        half = Half()
        inbox = self._listening[aim.node, half.public] = asyncio.Queue(16)

        def send(kind: str, ticket: bytes | None = None, sealed: bytes = b"") -> None:
            packed = msgspec.msgpack.encode(Envelope(half.public, ticket, sealed))
            if not self._signals.send(aim.team, kind, packed, aim.node) and kind != wire.WITHDRAW:
                raise Unreachable(
                    f"{aim.node_name} cannot be reached now, so nothing was done.",
                    "See `relayd status`. Mail waits for it; control does not.",
                )

        ticket = None
        try:
            send(wire.HELLO)
            async with asyncio.timeout(min(max(order.timeout, 1), wire.TICKET_LASTS_S)):
                _, issued = await inbox.get()
            context = wire.context(aim.team, self._runtime.store.key.public, aim.node)
            seal = half.join(issued.ticket or b"", context)
            generations = msgspec.msgpack.decode(seal.open(issued.sealed), type=dict[str, int])
            send(
                wire.REQUEST,
                issued.ticket,
                seal.close(msgspec.msgpack.encode(request(generations))),
            )
            ticket, patience = (
                issued.ticket,
                order.timeout + _ANSWER_GRACE_S + _ACTING_S.get(order.action.op, 0),
            )
            async with asyncio.timeout(patience):
                while True:
                    kind, envelope = await inbox.get()
                    if (kind, envelope.ticket) == (wire.ANSWER, ticket) and (
                        result := _take(seal, envelope, aim.node_name, held)
                    ):
                        return result
        except (TimeoutError, ValueError):
            if ticket is None:
                raise TimedOut(
                    f"{aim.node_name} did not answer, and nothing was asked of it.",
                    "See `relayd status`.",
                ) from None
            raise TimedOut(
                f"{aim.node_name} gave no answer, so the outcome is unknown.",
                "Look at `relayd audit` there before you ask again.",
            ) from None
        except asyncio.CancelledError:
            send(wire.WITHDRAW, ticket)
            raise
        finally:
            del self._listening[aim.node, half.public]


def _take(seal: Seal, envelope: Envelope, where: str, held: Callable[[str], None]) -> Result | None:
    try:
        opened = seal.open(envelope.sealed)
    except ValueError:  # an earlier answer, sent again by a node in between
        return None
    answer = msgspec.msgpack.decode(opened, type=Answer)
    if answer.status:
        raise error_for_status(answer.status)(
            f"On {where}: {one_line(answer.cause)}", one_line(answer.next_step)
        )
    if answer.result is None:
        held(answer.approval)
    return answer.result
