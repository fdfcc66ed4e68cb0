"""`relayd work`, which waits for its own mail."""

import psutil

from relayd.home import Home
from relayd.seats.bindings import Binding
from relayd.seats.harnesses import WORKER
from relayd.wake.route import Probe, Route


class Worker(Route):
    name = "worker"
    kind = "passive"

    def probe(self, home: Home, binding: Binding) -> Probe | None:
        if binding.harness != WORKER:
            return None
        try:
            running = psutil.Process(binding.process.pid).children()
        except psutil.Error:
            running = []
        evidence = f"process {binding.process.pid} runs its command for each message"
        return Probe(usable=True, evidence=evidence, presence="thinking" if running else "idle")
