"""This folder holds everything that relayd knows about Hermes Agent."""

from relayd.harness_api.harness import Harness, LaunchSlots

HARNESS = Harness(
    name="hermes",
    title="Hermes",
    programs=("hermes",),
    argv=("hermes",),
    # Its only flags for a prompt make it answer once and exit.
    slots=LaunchSlots(resume=("--resume={}",), model=("--model={}",)),
    conversation_variable="HERMES_SESSION_ID",
    session_variables=("HERMES_INTERACTIVE", "HERMES_YOLO_MODE"),
    resume_flags=("--resume", "-r"),
    headless_arguments=(
        *("--oneshot", "-z", "--query", "-q"),
        *("gateway", "cron", "acp", "mcp", "dashboard", "serve"),
    ),
    adapter="relayd.harnesses.hermes.adapter:HermesAdapter",
    setup="relayd.harnesses.hermes.setup:HermesSetup",
)
