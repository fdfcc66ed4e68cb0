"""Pi is woken through relayd's extension, and keeps each conversation as JSON Lines."""

from collections.abc import Iterator

from relayd.seats.bindings import Binding
from relayd.wake.adapter import HarnessAdapter, Turn
from relayd.wake.routes.plugin import PluginRoute
from relayd.wake.transcripts import content_turns, last_entries


class PiExtension(PluginRoute):
    name = "pi-extension"
    folder = "pi"


class PiAdapter(HarnessAdapter):
    routes = (PiExtension(),)

    def read_transcript(self, binding: Binding) -> Iterator[Turn]:
        for entry in last_entries(binding.transcript):
            message = entry.get("message") or {}
            if (role := message.get("role")) in ("user", "assistant"):
                yield from content_turns(role, message.get("content"))
            elif role == "toolResult":
                yield "tool", message.get("toolName", "")
