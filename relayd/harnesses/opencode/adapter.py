"""OpenCode is woken through relayd's plugin, and keeps its conversations in SQLite."""

import os
from contextlib import closing

import apsw

from relayd.harnesses.opencode import dialogs
from relayd.harnesses.opencode.route import OpenCodePlugin
from relayd.prompts.model import AgentDialog, PromptAnswer
from relayd.seats.bindings import Binding
from relayd.system.process_tree import environment_of
from relayd.wake.adapter import HarnessAdapter, Turn

_LAST_PARTS = """
SELECT message.data ->> 'role', part.data ->> 'type',
    coalesce(part.data ->> 'text', part.data ->> 'tool')
FROM part JOIN message ON message.id = part.message_id
WHERE part.session_id = ? AND part.data ->> 'type' IN ('text', 'tool')
ORDER BY part.time_created DESC, part.id DESC LIMIT 500
"""


class OpenCodeAdapter(HarnessAdapter):
    routes = (OpenCodePlugin(),)

    def read_dialog(self, stdin: bytes) -> AgentDialog:
        return dialogs.read_dialog(stdin)

    def format_answer(self, stdin: bytes, answer: PromptAnswer) -> str:
        return dialogs.format_answer(stdin, answer)

    def read_transcript(self, binding: Binding) -> list[Turn]:
        environment = environment_of(binding.agent)
        data = environment.get("XDG_DATA_HOME") or f"{environment.get('HOME', '')}/.local/share"
        path = os.path.join(data, "opencode", environment.get("OPENCODE_DB") or "opencode.db")
        try:
            with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as store:
                rows = list(store.execute(_LAST_PARTS, (binding.conversation,)))
        except apsw.Error:
            return []
        return [("tool" if kind == "tool" else role, text or "") for role, kind, text in rows[::-1]]
