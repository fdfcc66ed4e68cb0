"""The real agents are seated wherever they start, and nothing else uses up their mail."""

import re
import subprocess

import pytest

from tests.support.agents import HARNESSES
from tests.support.fleet import RELAYD
from tests.support.model import call
from tests.support.processes import eventually

pytestmark = pytest.mark.long
QUIET = "[wake]\nnative = false\npane = false\n"
HEADLESS = {
    "claude": ["claude", "-p"],
    "codex": ["codex", "exec", "-c", "mcp_servers.relayd.required=true"],
    "opencode": ["opencode", "run"],
}
DELEGATE = {
    "claude": [call("Agent", description="help", prompt="do the chore", run_in_background=False)],
    "codex": [call("spawn_agent", message="do the chore")],
    "opencode": [call("task", description="help", prompt="do the chore", subagent_type="general")],
}


def run_headless(desk, harness, prompt, **env):
    how = {"env": desk.machine.env | env, "cwd": desk.project, "stdin": subprocess.DEVNULL}
    subprocess.run([*HEADLESS[harness], prompt], check=True, timeout=120, **how)


def add_worktree(desk):
    git = ["git", "-C", desk.project, "-c", "user.name=a", "-c", "user.email=a@b"]
    for words in ("init -q", "commit --allow-empty -m a", "worktree add ../feature"):
        subprocess.run([*git, *words.split()], env=desk.machine.env, check=True)
    return desk.machine.folder / "feature"


@pytest.mark.parametrize("harness", HARNESSES)
def test_only_the_agent_itself_uses_its_seat(desks, harness):
    (desk,) = desks("laptop", config=QUIET)
    machine, model, feature = desk.machine, desk.model, add_worktree(desk)
    allowed = {"claude": ["--allowedTools", "Bash"], "codex": [], "opencode": []}[harness]
    first = desk.start(harness, *allowed)
    first.converse("hello")
    desk.await_seat(harness)
    held = desk.binding(harness)
    sent = machine.send("script", harness, "first line\nfor the parent")

    model.on("as a script", call("inbox"))
    run_headless(desk, harness, "as a script")
    assert "cannot tell which seat" in model.said("", "result")[-1]
    assert set(machine.seats()) == {"script", harness} and desk.binding(harness) == held

    shell = "relayd inbox && relayd send script 'by command'"
    chore = [call("inbox"), call("send", to="script", body="by tool"), call("shell", command=shell)]
    if harness == "codex":  # Its sandbox keeps commands from the home.
        chore[2] = call("send", to="script", body="by command")
    model.on("do the chore", *chore)
    model.on("delegate", *DELEGATE[harness])
    first.prompt("delegate")
    eventually(lambda: "by command" in machine.bodies(), "the subagent's mail", 40)
    assert model.said("for the parent", "result")
    assert [(m["from"], m["helper"]) for m in machine.json("history")[1:]] == [(harness, True)] * 2
    assert "read" not in machine.receipts(sent).values()

    model.on("your turn", call("inbox"))
    first.prompt("your turn")
    desk.await_read(sent)

    if harness == "claude":
        model.on("as a twin", call("inbox"), call("shell", command=f"{RELAYD} inbox"))
        twin = desk.start(harness, "--continue", *allowed)
        twin.prompt("as a twin")
        eventually(lambda: len(model.said("also open", "result")) == 2, "two refusals", 30)
        assert re.search(r"has\s+no\s+seat", machine.run("doctor", code=1).out)
        twin.quit()
        desk.start(harness, cwd=feature)
    else:
        desk.start(harness, *["--cd"] * (harness == "codex"), str(feature), cwd=machine.folder)
    desk.await_seat(f"{harness}-2")
    assert desk.binding(f"{harness}-2").folder == str(feature)
    assert "no seat" not in machine.run("doctor", code=None).out

    model.on("by name", call("send", to="script", body="named"))
    run_headless(desk, harness, "by name", RELAYD_SEAT="nightly")
    last = machine.json("history")[-1]
    assert (last["from"], last["helper"]) == ("nightly", False)
