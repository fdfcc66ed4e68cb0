"""This folder holds everything that relayd knows about Pi."""

from relayd.harness_api.harness import Harness, LaunchSlots

HARNESS = Harness(
    name="pi",
    title="Pi",
    programs=("pi",),
    argv=("pi",),
    slots=LaunchSlots(resume=("--session", "{}"), model=("--model", "{}"), prompt=("--", "{}")),
    conversation_variable="PI_SESSION_ID",
    parent_variable="RELAYD_PI_SESSION",  # relayd's own extension sets it.
    session_variables=("PI_SESSION_FILE", "PI_CODING_AGENT", "RELAYD_PI_SESSION"),
    page_bytes=18_000,  # It cuts the middle out of a result of more than 20 KB.
    follows_tool_changes=True,
    adapter="relayd.harnesses.pi.adapter:PiAdapter",
    setup="relayd.harnesses.pi.setup:PiSetup",
)
