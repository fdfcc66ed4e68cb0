"""Telling each team this node's version, neighbours and clock: all that is seen past a hub."""

import asyncio
import time
from contextlib import suppress
from functools import partial

import msgspec

import relayd
from relayd.daemon.runtime import Runtime
from relayd.node import Node
from relayd.status.words import NodeWord, read_node_words
from relayd_sync.caches import write_cache
from relayd_sync.signals import Signal
from relayd_sync.worker import Pulse

_KIND = "node.word"
_GATHER_S = 2.0  # also long enough for a new link's routes to settle
_REPEAT_S = 60.0  # signals may be lost


def _heights(teams: list[bytes], node: Node) -> dict[bytes, dict[bytes, int]]:
    return {team: node.clock(team).heights() for team in teams}


class Telling:
    def __init__(self, runtime: Runtime) -> None:
        self.changed = Pulse()  # the file has been written
        self._runtime, self._engine = runtime, runtime.engine
        self._words, self._heard = read_node_words(runtime.home), Pulse()
        self._said: dict[bytes, tuple[NodeWord, set[tuple[bytes, int]], int]] = {}
        self._engine.signals.handlers[_KIND] = self._hear
        runtime.tasks.start(self._keep_telling())
        runtime.tasks.start(self._keep_file())

    def _hear(self, signal: Signal) -> None:
        with suppress(msgspec.ValidationError):
            word = msgspec.msgpack.decode(signal.payload, type=NodeWord)
            words = self._words.setdefault(signal.team, {})
            earlier, words[signal.origin] = words.get(signal.origin), word
            if word != earlier:
                self._heard.beat()
            if earlier is None or word.neighbours != earlier.neighbours:
                self._said.pop(signal.team, None)  # it may have missed ours

    async def _keep_telling(self) -> None:
        stepped = self._engine.stepped
        while True:
            await asyncio.sleep(_GATHER_S)
            seen = stepped.count
            teams = [team for team, routes in self._engine.core.routes.items() if routes]
            for team, heights in (await self._runtime.store.read(partial(_heights, teams))).items():
                self._tell(team, heights)
            await stepped.after(seen, _REPEAT_S)

    def _tell(self, team: bytes, heights: dict[bytes, int]) -> None:
        routes = self._engine.core.routes.get(team, {})
        neighbours = sorted(node for node, route in routes.items() if route.hops == 1)
        word = NodeWord(relayd.__version__, neighbours, heights)
        audience = {(node, route.link) for node, route in routes.items()}
        saying = word, audience, int(time.monotonic() // _REPEAT_S)
        if self._said.get(team) != saying:
            self._said[team] = saying
            self._engine.signals.send(team, _KIND, msgspec.msgpack.encode(word))

    async def _keep_file(self) -> None:
        seen = 0
        while True:
            await self._heard.after(seen)
            seen, packed = self._heard.count, msgspec.msgpack.encode(self._words)
            await asyncio.to_thread(write_cache, self._runtime.home.node_report, packed)
            self.changed.beat()
            await asyncio.sleep(_GATHER_S / 4)
