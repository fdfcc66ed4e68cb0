"""The real agents take what `spawn` gives them, and `spawn` tells how they started."""

import os
import re

import psutil
import pytest

from relayd.system.process_tree import process_at
from tests.support.agents import INSIDE
from tests.support.model import call
from tests.support.processes import eventually

pytestmark = pytest.mark.long


@pytest.fixture
def desk(desks):
    return desks("box")[0] if os.environ.get(INSIDE) else None


def person(desk, *arguments, **how):
    return desk.machine.as_person(*arguments, "--json", **how).json()


def spawn(desk, harness, *options):
    return person(desk, "spawn", harness, "--name", "new", *options)


def shows(desk, words):
    eventually(lambda: words in person(desk, "peek", "new")["text"], f"{words} on screen", 60)


def request_with(desk, words):
    def found():
        asked = desk.model.requests
        return next((each for each in asked if any(words in t for _, t in each.turns)), None)

    eventually(found, f"the model to be sent {words!r}", 60)
    return found()


def resumes(desk, harness, earlier, model):
    eventually(lambda: desk.binding("new").conversation, "its conversation")
    shows(desk, "mock answer")
    before = desk.binding("new").conversation
    stopped = person(desk, "stop", "new", "--force")
    spawn(desk, harness, "--resume", "--model", model, "--prompt", "/exit or !go on")
    request = request_with(desk, "/exit or !go on")
    assert any(earlier in text for _, text in request.turns)
    assert request.body["model"] == model.rpartition("/")[2]
    eventually(lambda: desk.binding("new").conversation == before, "the same conversation")
    shows(desk, "go on")
    return stopped


def test_claude(desk):
    argv = ["claude", "--permission-mode", "default", "--allowedTools", "Bash"]
    desk.write(".relayd/config.toml", f"[agent.own]\nargv = {argv}")
    serve = "nohup sleep 300 >/dev/null 2>&1 & echo left=$!"
    desk.model.on("mcp", call("shell", command=serve))
    assert not spawn(desk, "own", "--prompt", "mcp", "--model", "claude-first")["waiting_for"]
    assert request_with(desk, "Prompt: mcp").body["model"] == "claude-first"
    pid = int(re.search(r"left=(\d+)", str(request_with(desk, "left=").turns))[1])
    server = process_at(pid)
    stopped = resumes(desk, "claude", "Prompt: mcp", "claude-second")
    assert server.liveness() == "dead" and f"pid {pid}" in stopped["reason"]
    person(desk, "stop", "new", "--force")
    again = spawn(desk, "claude", "--resume", "--prompt", "once more")
    assert "claude-second" in psutil.Process(again["pid"]).cmdline()
    assert request_with(desk, "once more").body["model"] == "claude-second"
    (other := desk.machine.folder / "other").mkdir()
    desk.machine.run("team", "create", "shop", "--project", other)
    asking = person(desk, "spawn", "claude", "--name", "next", "--project", "other")
    assert "trust" in asking["waiting_for"]


def test_codex(desk):
    started = spawn(desk, "codex", "--prompt", "login", "--model", "first")
    assert "Hooks need review" in started["waiting_for"] and "it waits" in started["reason"]
    person(desk, "poke", "new", "--keys", "Down")
    shows(desk, "\u203a 2. Trust all")
    person(desk, "poke", "new", "--keys", "Enter")
    assert request_with(desk, "Prompt: login").body["model"] == "first"
    resumes(desk, "codex", "Prompt: login", "second")


def test_opencode_works_in_the_session_that_it_shows(desk):
    def task():
        return desk.machine.json("task", "add", "paint", "--as", "script")["id"]

    spawn(desk, "opencode", "--task", task(), "--model", "anthropic/claude-haiku-4-5")
    assert request_with(desk, "[relayd").body["model"] == "claude-haiku-4-5"
    resumes(desk, "opencode", "[relayd", "anthropic/claude-opus-4-5")
    person(desk, "stop", "new", "--force")
    spawn(desk, "opencode", "--task", task(), "--prompt", "exit")
    shows(desk, "Prompt: exit")
    shows(desk, "[relayd")
