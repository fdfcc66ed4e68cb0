"""This folder holds everything that relayd knows about Codex."""

from relayd.harness_api.harness import Harness, LaunchSlots, SharedHost

DAEMON = SharedHost(
    subcommand="app-server",
    opt_out_flag="--no-daemon",
    home_variable="CODEX_HOME",
    default_home=".codex",
)
HARNESS = Harness(
    name="codex",
    title="Codex",
    programs=("codex",),
    argv=("codex",),
    slots=LaunchSlots(resume=("resume", "{}"), model=("--model", "{}"), prompt=("--", "{}")),
    adapter="relayd.harnesses.codex.adapter:CodexAdapter",
    conversation_variable="CODEX_THREAD_ID",
    parent_variable="CODEX_SESSION_ID",
    mcp_conversation_key="threadId",
    mcp_parent_key="sessionId",
    folder_flags=("--cd", "-C"),
    headless_arguments=("exec", "e", "review", "mcp-server"),
    hides_ancestors=True,
    shared_host=DAEMON,
    page_bytes=9_000,  # With a model that it does not know, it cuts at 10,000.
    setup="relayd.harnesses.codex.setup:CodexSetup",
)
