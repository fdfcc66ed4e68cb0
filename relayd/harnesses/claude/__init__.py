"""This folder holds everything that relayd knows about Claude Code."""

from relayd.harness_api.harness import Harness, LaunchSlots

HARNESS = Harness(
    name="claude",
    title="Claude Code",
    programs=("claude",),
    argv=("claude",),
    slots=LaunchSlots(resume=("--resume", "{}"), model=("--model", "{}"), prompt=("--", "{}")),
    adapter="relayd.harnesses.claude.adapter:ClaudeAdapter",
    conversation_variable="CLAUDE_CODE_SESSION_ID",
    session_variables=(
        "CLAUDECODE",
        "CLAUDE_PID",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
    ),
    program_paths=("*/claude/versions/*", "*/@anthropic-ai/claude-code*/cl[ai]*"),
    headless_arguments=("-p", "--print", "mcp"),
    headless_variables=tuple(f"CLAUDE_CODE_ENTRYPOINT=sdk-{kind}" for kind in ("cli", "ts", "py")),
    reports_end=True,
    mcp_call_key="claudecode/toolUseId",
    setup="relayd.harnesses.claude.setup:ClaudeSetup",
)
