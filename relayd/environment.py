"""The variables that say who a process is. Thin commands read this, so it imports little."""

import os

# relayd's plugin sets OpenCode's.
CONVERSATION_VARIABLES = {
    "claude": "CLAUDE_CODE_SESSION_ID",
    "codex": "CODEX_THREAD_ID",
    "opencode": "RELAYD_OPENCODE_SESSION",
}
_CALLERS_OWN = (
    *CONVERSATION_VARIABLES.values(),
    *("RELAYD_SEAT", "RELAYD_TEAM", "TMUX", "TMUX_PANE", "HERDR_PANE_ID", "OPENCODE_PID"),
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN"),
    "CODEX_SESSION_ID",
)


def neutral_environment() -> dict[str, str]:
    """Ours, less what describes whoever started us and would mislead whatever we start."""
    return {name: value for name, value in os.environ.items() if name not in _CALLERS_OWN}
