"""This folder holds everything that relayd knows about Gemini CLI."""

from relayd.harness_api.harness import Harness, LaunchSlots

# These are its names for relayd's events.
EVENTS = {
    "SessionStart": "SessionStart",
    "UserPromptSubmit": "BeforeAgent",
    "PreToolUse": "BeforeTool",
    "PostToolUse": "AfterTool",
    "PermissionRequest": "Notification",
    "Stop": "AfterAgent",
}
HARNESS = Harness(
    name="gemini",
    title="Gemini CLI",
    programs=("gemini",),
    program_paths=("*/@google/gemini-cli/*",),
    argv=("gemini",),
    slots=LaunchSlots(
        resume=("--resume={}",), model=("--model={}",), prompt=("--prompt-interactive={}",)
    ),
    headless_arguments=("-p", "--prompt", "--acp", "--experimental-acp"),
    headless_if_redirected=True,
    session_variables=("GEMINI_CLI", "GEMINI_CLI_NO_RELAUNCH", "GEMINI_SESSION_ID"),
    scratch_folder="..",
    follows_tool_changes=True,
    pads_tools=True,
    adapter="relayd.harnesses.gemini.adapter:GeminiAdapter",
    setup="relayd.harnesses.gemini.setup:GeminiSetup",
)
