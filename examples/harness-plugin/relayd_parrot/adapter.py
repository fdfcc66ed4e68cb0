"""Parrot is woken by writing a prompt to its named pipe."""

import os
from pathlib import Path

from relayd.common.home import Home
from relayd.seats.bindings import Binding
from relayd.wake.adapter import HarnessAdapter
from relayd.wake.route import DeliveryResult, RouteProbe, WakeRoute


class PipeRoute(WakeRoute):
    name = "parrot-pipe"
    kind = "native"

    def probe(self, home: Home, binding: Binding) -> RouteProbe:
        try:
            os.close(_open_pipe(binding))
        except OSError:
            return RouteProbe(usable=False, evidence="it is not reading its pipe")
        return RouteProbe(usable=True, evidence="it is reading its pipe")

    def deliver(self, home: Home, binding: Binding, text: str) -> DeliveryResult:
        try:
            with open(_open_pipe(binding), "w", encoding="utf-8") as pipe:
                pipe.write(f"{text}\n")
        except OSError as error:
            return DeliveryResult("failed", str(error))
        # The UserPromptSubmit hook will tell relayd that the prompt was taken.
        return DeliveryResult("sent")


class ParrotAdapter(HarnessAdapter):
    routes = (PipeRoute(),)


def _open_pipe(binding: Binding) -> int:
    """This fails at once, and does not wait, if nothing reads the pipe."""
    path = Path.home() / ".parrot" / f"{binding.agent.pid}.pipe"
    return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
