"""Hermes is woken through relayd's plugin, and keeps its conversations in SQLite."""

from contextlib import closing

import apsw

from relayd.seats.bindings import Binding
from relayd.wake.adapter import HarnessAdapter, Turn
from relayd.wake.routes.plugin import PluginRoute

_LAST_MESSAGES = """
SELECT role, iif(role = 'tool', tool_name, content) FROM messages
WHERE session_id = ? AND role IN ('user', 'assistant', 'tool') ORDER BY id DESC LIMIT 500
"""


class HermesPlugin(PluginRoute):
    name = "hermes-plugin"
    folder = "hermes"


class HermesAdapter(HarnessAdapter):
    routes = (HermesPlugin(),)

    def format_hook_output(self, event: str, text: str) -> str:
        """No hook can make a turn go on, so mail that is waiting at its end starts another."""
        return "" if event == "Stop" else text

    def read_transcript(self, binding: Binding) -> list[Turn]:
        if not binding.transcript:
            return []
        try:
            store = apsw.Connection(binding.transcript, flags=apsw.SQLITE_OPEN_READONLY)
            with closing(store):
                rows = list(store.execute(_LAST_MESSAGES, (binding.conversation,)))
        except apsw.Error:
            return []
        return [(role, text) for role, text in reversed(rows) if text]
