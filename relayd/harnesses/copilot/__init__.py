"""This folder holds everything that relayd knows about GitHub Copilot CLI."""

from relayd.harness_api.harness import Harness, LaunchSlots

HARNESS = Harness(
    name="copilot",
    title="Copilot CLI",
    programs=("copilot",),
    argv=("copilot",),
    slots=LaunchSlots(resume=("--resume={}",), model=("--model={}",), prompt=("--interactive={}",)),
    adapter="relayd.harnesses.copilot.adapter:CopilotAdapter",
    conversation_variable="COPILOT_AGENT_SESSION_ID",
    session_variables=("COPILOT_CLI", "COPILOT_LOADER_PID"),
    # A hook of relayd's puts these two in a subagent's calls.
    mcp_conversation_key="relayd/session",
    mcp_parent_key="relayd/parent",
    headless_arguments=("-p", "--prompt", "--acp", "--headless", "--server"),
    headless_if_redirected=True,
    page_bytes=16_000,  # It moves a result of over 20 KB to a file.
    setup="relayd.harnesses.copilot.setup:CopilotSetup",
)
