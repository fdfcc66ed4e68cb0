"""From a real agent's permission dialog to the prompt's listing on its owner's node."""

import os
import subprocess
import time
from statistics import median

from bench.timing import ms, until
from relayd.seats.caller import user_name
from relayd_api.client import Client
from tests.support.agents import INSIDE, Desk
from tests.support.model import call

ROUNDS = 10
_ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "A benchmark"}
# For each agent: a call that needs permission, and words of the dialog that it opens.
DIALOGS = {
    "claude": (call("shell", command="touch made"), "Do you want to proceed?"),
    "codex": (call("exec_command", cmd="touch made", **_ESCALATED), "Would you like to run"),
    "opencode": (call("shell", command="touch made"), "Permission required"),
}


def first_times(**conditions):
    """When each condition was first seen to hold. They are tried in turn."""
    times = {}

    def all_held():
        for name, holds in conditions.items():
            if name not in times and holds():
                times[name] = time.perf_counter()
        return len(times) == len(conditions)

    until(all_held, pause=0.01, timeout=60)
    return times


def prompts_of(desk, laptop, harness):
    wanted, words = DIALOGS[harness]
    asked = []
    desk.model.on("round", lambda _: asked.append(time.perf_counter()) or wanted)
    agent = desk.start(harness, env={"OPENCODE_PERMISSION": '{"bash": "ask"}'})
    capture = ["tmux", "-S", desk.tmux.socket, "capture-pane", "-p", "-t", agent.pane]
    after_dialog, after_call = [], []
    with Client(laptop.home) as client:
        for number in range(ROUNDS):
            desk.await_seat(harness, presence="idle")
            agent.draft(f"round {number}")
            agent.press("Enter")
            times = first_times(
                dialog=lambda: words in subprocess.check_output(capture, text=True),
                listed=client.approvals,
            )
            after_dialog.append(times["listed"] - times["dialog"])
            after_call.append(times["listed"] - asked[-1])
            laptop.as_person("approve", client.approvals()[0].id, "--yes")
            until(lambda: not client.approvals() and words not in agent.screen(), 0.1, 60)
    agent.quit()
    return (
        f"the real {harness}'s dialog to its listing across a hub, {ROUNDS} prompts",
        f"{ms(median(after_dialog))} (slowest {ms(max(after_dialog))})",
        f"{ms(median(after_call))} from the model's tool call",
    )


def measure(fleet):
    hub, laptop, server = map(fleet.machine, ("hub", "laptop", "server"))
    os.environ[INSIDE] = "1"  # __main__ has made the namespaces
    desk = Desk(server)
    hub.run("team", "create", "shop")
    laptop.join(hub)
    server.join(hub)
    fleet.settle([hub, laptop, server])
    server.run("team", "create", "shop", "--project", desk.project)
    server.run("setup", "--apply", "--answer-prompts")
    server.run("policy", "add", "allow", "--op", "answer", "--from", f"{user_name()}@laptop")
    for harness in DIALOGS:
        yield prompts_of(desk, laptop, harness)
    desk.tmux("kill-server")
    desk.model.close()
