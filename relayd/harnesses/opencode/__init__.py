"""This folder holds everything that relayd knows about OpenCode."""

from relayd.harness_api.harness import Harness, LaunchSlots

HARNESS = Harness(
    name="opencode",
    title="OpenCode",
    programs=("opencode",),
    argv=("opencode",),
    slots=LaunchSlots(
        resume=("--session", "{}"),
        model=("--model", "{}"),
        prompt=("--prompt", "{}"),
        resume_takes_prompt=False,
    ),
    adapter="relayd.harnesses.opencode.adapter:OpenCodeAdapter",
    conversation_variable="RELAYD_OPENCODE_SESSION",  # relayd's own plugin sets it
    parent_variable="RELAYD_OPENCODE_PARENT",
    headless_arguments=("run",),
    session_variables=("OPENCODE_PID",),
    # A plugin hears nothing of a resumed session until it is prompted.
    resume_flags=("--session", "-s"),
    fork_flag="--fork",
    follows_tool_changes=True,
    setup="relayd.harnesses.opencode.setup:OpenCodeSetup",
)
