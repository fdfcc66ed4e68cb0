"""This route stands for `relayd work`, which waits for its own mail."""

import psutil

from relayd.common.home import Home
from relayd.seats.bindings import Binding
from relayd.seats.recognition import WORKER
from relayd.wake.route import RouteProbe, WakeRoute


class WorkerRoute(WakeRoute):
    name = "worker"
    kind = "passive"

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        if binding.harness != WORKER:
            return None
        try:
            running = psutil.Process(binding.process.pid).children()
        except psutil.Error:
            running = []
        evidence = f"process {binding.process.pid} runs its command for each message"
        return RouteProbe(
            usable=True, evidence=evidence, presence="thinking" if running else "idle"
        )
