"""Telling a team how this node's agents are, by signals, and keeping what the others tell."""

import asyncio
import time
from contextlib import suppress

import msgspec

from relayd.daemon.runtime import Runtime
from relayd.wake.health import Health, Word, read_words
from relayd_sync.caches import write_cache
from relayd_sync.signals import Signal
from relayd_sync.worker import Pulse

_KIND = "seats.health"
_AGAIN_S = (0.3, 2.0)  # a new link's routes take a moment to settle
_REPEAT_S = 60.0  # signals may be lost


class Sharing:
    def __init__(self, runtime: Runtime) -> None:
        self.changed = Pulse()
        self._runtime, self._engine = runtime, runtime.engine
        self._me = runtime.store.key.public
        self._words = read_words(runtime.home)
        self._reachable: dict[bytes, set[bytes]] = {}
        self.say({})
        self._engine.signals.handlers[_KIND] = self._hear
        self._engine.stepped.listeners.add(self._greet_newcomers)
        runtime.tasks.start(self._keep_file())

    def say(self, teams: dict[bytes, dict[str, Health]]) -> None:
        spoken_in = {team for team, words in self._words.items() if self._me in words}
        for team in spoken_in | teams.keys():
            words, seats = self._words.setdefault(team, {}), teams.get(team, {})
            if self._me not in words or words[self._me].seats != seats:
                words[self._me] = Word(time.time(), seats)
                self._send(team)
                self.changed.beat()

    def _send(self, team: bytes) -> None:
        if word := self._words.get(team, {}).get(self._me):
            self._engine.signals.send(team, _KIND, msgspec.msgpack.encode(word.seats))

    def _hear(self, signal: Signal) -> None:
        with suppress(msgspec.ValidationError):  # a later release's states
            seats = msgspec.msgpack.decode(signal.payload, type=dict[str, Health])
            self._words.setdefault(signal.team, {})[signal.origin] = Word(time.time(), seats)
            self.changed.beat()

    def _greet_newcomers(self) -> None:
        for team, routes in self._engine.core.routes.items():
            if routes.keys() - self._reachable.get(team, set()):
                for delay in _AGAIN_S:
                    asyncio.get_running_loop().call_later(delay, self._send, team)
            self._reachable[team] = set(routes)

    async def _keep_file(self) -> None:
        repeat_at = 0.0
        while True:
            seen = self.changed.count
            if time.monotonic() >= repeat_at:
                repeat_at = time.monotonic() + _REPEAT_S
                for team in self._words:
                    self._send(team)
            if self._words:
                packed, path = msgspec.msgpack.encode(self._words), self._runtime.home.seat_report
                await asyncio.to_thread(write_cache, path, packed)
            await self.changed.after(seen, repeat_at - time.monotonic())
            await asyncio.sleep(0.02)
