"""This module carries presence and signals through a broker, and gives the core their routes."""

import asyncio
from collections import deque
from contextlib import suppress

from relayd_sync.broker import fragments, packets, sealing
from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.errors import BrokerError, BrokerFull
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.packets import Packet
from relayd_sync.broker.presence import TICK_S, BrokerPresence
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.links.engine import Engine
from relayd_sync.replication.frames import SignalFrame
from relayd_sync.replication.peer_limits import SIGNAL_UNIT_BYTES
from relayd_sync.replication.signals import Signal
from relayd_sync.storage.async_store import Notifier
from relayd_sync.storage.events import ProtocolViolation

_PURPOSE = "signals"
_GATHER_S = 0.05
_GREETING_S = 0.5  # Until the answers are in, members on the broker would look like ours to offer.
_FAREWELL_S = 0.15
_MAX_QUEUED_BYTES = 16 * 1024 * 1024
_ENTRY_BYTES = 256  # An empty message takes memory too.


class _MessageQueue:
    """Packets are short-lived, so a full queue of subjects and their bytes loses the oldest."""

    def __init__(self) -> None:
        self._messages: deque[tuple[str, bytes]] = deque()
        self._bytes = 0
        self._added = Notifier()

    def __len__(self) -> int:
        return len(self._messages)

    def put(self, subject: str, data: bytes) -> None:
        self._messages.append((subject, data))
        self._bytes += len(data) + _ENTRY_BYTES
        while self._bytes > _MAX_QUEUED_BYTES:
            self.take()
        self._added.notify()

    def take(self) -> tuple[str, bytes]:
        subject, data = self._messages.popleft()
        self._bytes -= len(data) + _ENTRY_BYTES
        return subject, data

    async def get(self) -> tuple[str, bytes]:
        await asyncio.sleep(0)  # A flood must not keep the event loop to itself.
        while not self._messages:
            await self._added.wait(self._added.count)
        return self.take()


class BrokerSignalling:
    """This part of a session makes the node reachable for as long as a connection lasts."""

    def __init__(self, team: bytes, engine: Engine, keys: TeamKeys) -> None:
        self._team, self._engine, self._keys = team, engine, keys

    async def run(self, connection: BrokerConnection) -> None:
        engine, team = self._engine, self._team
        while not engine.core.shares(engine.core.me, team):  # It is still joining.
            await engine.stepped.wait(engine.stepped.count)
        await _PacketExchange(team, engine, self._keys, connection).run()


class _PacketExchange:
    """This seals, sends and receives the packets of one connection."""

    def __init__(
        self, team: bytes, engine: Engine, keys: TeamKeys, connection: BrokerConnection
    ) -> None:
        self._team, self._engine, self._keys, self._connection = team, engine, keys, connection
        self._core, self._names = engine.core, BrokerNames(team)
        self._presence = BrokerPresence(engine.core.me, team, self._queue)
        self._incoming, self._outgoing = _MessageQueue(), _MessageQueue()
        self._awaiting_key = _MessageQueue()
        self._joiner = fragments.FragmentJoiner()
        self._changed = Notifier()

    async def run(self) -> None:
        engine, subscribe = self._engine, self._connection.subscribe
        async with (
            subscribe(self._subject(None), self._incoming.put),
            subscribe(self._subject(self._core.me), self._incoming.put),
        ):
            engine.signals.brokers[self._team] = self._send_signal
            engine.stepped.listeners.add(self._changed.notify)
            self._presence.greet(self._members())
            try:
                async with asyncio.TaskGroup() as group:
                    for work in (self._send, self._receive, self._tick, self._route, self._rekey):
                        group.create_task(work())
            finally:
                del engine.signals.brokers[self._team]
                engine.stepped.listeners.discard(self._changed.notify)
                self._core.set_broker_routes(self._team, {})
                engine.schedule_step()
                await self._say_farewell()

    def _subject(self, target: bytes | None) -> str:
        return self._names.subject(_PURPOSE, target or b"")

    def _members(self) -> frozenset[bytes]:
        state = self._core.snapshot.teams.get(self._team)
        return state.readers if state and self._core.me in state.readers else frozenset()

    def _queue(self, packet: Packet) -> None:
        signed = packets.sign(self._engine.store.key, packet)
        self._outgoing.put(self._subject(packet.target), signed)

    def _send_signal(self, signal: Signal, frame: SignalFrame) -> bool:
        return self._presence.send_signal(frame, signal.origin, signal.target)

    async def _send(self) -> None:
        while True:
            with suppress(BrokerFull):  # It has no room for a new key, so nothing can be sealed.
                await self._publish(*await self._outgoing.get())

    async def _publish(self, subject: str, packet: bytes) -> None:
        for each in fragments.split(packet, self._connection.max_payload - sealing.OVERHEAD):
            await self._connection.broadcast(subject, await self._keys.seal(subject, each))

    async def _say_farewell(self) -> None:
        self._presence.leave()
        with suppress(BrokerError, TimeoutError):
            async with asyncio.timeout(_FAREWELL_S):
                while self._outgoing:
                    await self._publish(*self._outgoing.take())

    async def _receive(self) -> None:
        while True:
            subject, sealed = await self._incoming.get()
            try:
                raw = self._joiner.add(await self._keys.open(subject, sealed))
            except sealing.UnknownKey:
                self._awaiting_key.put(subject, sealed)
            except sealing.Altered:
                continue
            else:
                if raw and (packet := packets.check(raw)):
                    self._on_packet(packet, len(raw))

    def _on_packet(self, packet: Packet, size: int) -> None:
        rates = self._engine.guard.rates
        # A broker cannot be read more slowly for one sender, so its excess is dropped.
        if rates.wait_s(packet.sender, "signals") or not self._presence.on_packet(packet):
            return
        if self._presence.routes_changed:
            self._changed.notify()
        if not (packet.signal and self._deliver(packet.sender, packet.signal)):
            rates.charge(packet.sender, "signals", 1 + size // SIGNAL_UNIT_BYTES)

    def _deliver(self, sender: bytes, frame: SignalFrame) -> bool:
        """Return whether the sender was only a gateway."""
        self._install_routes()  # The handler may answer at once.
        try:
            return self._engine.signals.receive(sender, frame, from_broker=True)
        except ProtocolViolation as fault:  # The sender signed the packet, so it is no broker's.
            self._engine.reporter.record_fault(sender, str(fault))
            return False

    def _install_routes(self) -> None:
        if self._presence.routes_changed:
            self._core.set_broker_routes(self._team, self._presence.take_routes())
            self._engine.schedule_step()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_S)
            self._presence.tick()
            if self._presence.routes_changed:
                self._changed.notify()

    async def _route(self) -> None:
        loop = asyncio.get_running_loop()
        offers_at = loop.time() + _GREETING_S
        while True:
            seen = self._changed.count
            self._presence.set_members(self._members())
            self._install_routes()
            if (wait_s := offers_at - loop.time()) <= 0:
                self._presence.offer(self._core.routes.get(self._team, {}))
            await self._changed.wait(seen, wait_s if wait_s > 0 else None)
            await asyncio.sleep(_GATHER_S)

    async def _rekey(self) -> None:
        """What came under a key that was still on its way is read once the keys change."""
        while True:
            await self._keys.changed.wait(self._keys.changed.count)
            while self._awaiting_key:
                self._incoming.put(*self._awaiting_key.take())
