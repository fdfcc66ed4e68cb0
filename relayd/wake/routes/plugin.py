"""This route calls relayd's plugin inside an agent, which answers on a socket named by its pid.

Each side sends one line of JSON. The request's `op` is `probe`, or `deliver` with a `text`.
"""

import json
from typing import ClassVar

import msgspec

from relayd.common.home import Home
from relayd.seats.bindings import Binding
from relayd.seats.health import Presence
from relayd.wake import transcripts
from relayd.wake.route import DeliveryResult, RouteProbe, WakeRoute
from relayd_sync.util.sockets import connect_unix


class PluginReply(msgspec.Struct):
    presence: Presence | None = None
    error: str | None = None
    held: str | None = None  # why it takes no text just now
    late: bool = False


class PluginRoute(WakeRoute):
    kind = "native"
    folder: ClassVar[str]  # The sockets are in this folder of relayd's home.

    def delivery_details(self, binding: Binding) -> dict[str, object]:
        """Return what the plugin needs beside the text."""
        return {}

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        answer = self.request(home, binding, op="probe")
        if answer.late:  # as while it starts
            return RouteProbe(usable=True, hold=True, evidence="it is too busy to answer")
        if answer.error:
            return RouteProbe(usable=False, evidence=answer.error)
        evidence = answer.held or "relayd's plugin answers"
        return RouteProbe(
            usable=True, presence=answer.presence, hold=bool(answer.held), evidence=evidence
        )

    def deliver(self, home: Home, binding: Binding, text: str) -> DeliveryResult:
        details = self.delivery_details(binding)
        answer = self.request(home, binding, op="deliver", text=text, **details)
        if answer.error:
            return DeliveryResult("failed", answer.error)
        return DeliveryResult("held", answer.held) if answer.held else DeliveryResult("sent")

    def was_taken(self, home: Home, binding: Binding, mark: str) -> bool:
        return transcripts.contains_mark(binding, mark)

    def request(self, home: Home, binding: Binding, **request: object) -> PluginReply:
        path = home / f"{self.folder}/{binding.agent.pid}"
        try:
            with connect_unix(path) as plugin, plugin.makefile("rb") as answers:
                plugin.settimeout(20 if request["op"] == "deliver" else 3)
                plugin.sendall(f"{json.dumps(request)}\n".encode())
                return msgspec.json.decode(answers.readline(), type=PluginReply)
        except TimeoutError:  # A text may still arrive, so it must not be sent another way.
            return PluginReply(late=True)
        except (OSError, msgspec.DecodeError):
            return PluginReply(error="relayd's plugin does not answer")
