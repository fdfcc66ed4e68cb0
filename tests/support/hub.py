"""A member that the test runs in a thread, which keeps and resends the signals that pass it."""

import asyncio
import threading

from relayd.control import wire
from relayd.daemon.runtime import running_links
from relayd_sync.replication.frames import SignalFrame
from tests.support.processes import eventually


class Hub(threading.Thread):
    def __init__(self, machine, watches="control."):
        super().__init__(daemon=True)
        self.machine, self.seen, self.holds_requests = machine, [], False
        self.drops_once = set()
        self._watches = watches

    def run(self):
        asyncio.run(self._serve())

    async def _serve(self):
        self._loop, self._ended = asyncio.get_running_loop(), asyncio.Event()
        async with running_links(self.machine.home, self.machine.address) as runtime:
            self._runtime = runtime
            self._forward = runtime.engine.signals._forward
            runtime.engine.signals._forward = self._watch
            await self._ended.wait()

    def _watch(self, signal, *passed):
        if signal.kind.startswith(self._watches):
            self.seen.append((signal, passed[0].signal))
        if signal.kind in self.drops_once:
            self.drops_once.remove(signal.kind)
            return True
        is_held = self.holds_requests and signal.kind == wire.REQUEST
        return is_held or self._forward(signal, *passed)

    def request(self):
        return eventually(lambda: [each for each in self.seen if each[0].kind == wire.REQUEST])[-1]

    def send(self, signal, raw):
        self._loop.call_soon_threadsafe(self._forward, signal, SignalFrame(raw, 1))

    def call(self, work):
        return asyncio.run_coroutine_threadsafe(work(self._runtime), self._loop).result(30)

    def close(self):
        self._loop.call_soon_threadsafe(self._ended.set)
        self.join(20)
