"""Mail wakes the real agents, after nothing but `relayd setup --apply`."""

import json
import re

import psutil
import pytest

from relayd.wake.transcripts import tail
from tests.support.agents import HARNESSES
from tests.support.fleet import RELAYD
from tests.support.model import call
from tests.support.processes import eventually

pytestmark = pytest.mark.long
NATIVE = {"claude": "claude-inbox", "codex": "codex-app-server", "opencode": "opencode-plugin"}
NOTICE = "] Mail from"


def answer(results):
    asked = re.search(r"--- message (\w+)", results[0])[1]
    return call("send", to="claude", body="Port 8080.", reply_to=asked)


def wake(desk, seat):
    """Mail it, and require one notice and that it reads."""
    desk.model.on(NOTICE, call("inbox"))
    before = len(desk.model.said(NOTICE))
    body = f"letter {before} for {seat}"
    sent = desk.machine.send("script", seat, body)
    eventually(lambda: desk.model.said(body, "result"), "the model to be shown the mail", 60)
    desk.await_read(sent)
    desk.await_seat(seat, presence="idle")
    assert len(desk.model.said(NOTICE)) == before + 1


@pytest.mark.parametrize("harness", ["codex", "opencode"])
def test_claude_asks_an_idle_agent_on_another_node_and_is_woken_by_the_answer(desks, harness):
    laptop, server = desks("laptop", "server")
    laptop.model.on("find the port", call("send", to=harness, body="Which port?"))
    laptop.model.on(NOTICE, call("inbox"))
    server.model.on(NOTICE, call("inbox"), answer)
    claude, other = laptop.start("claude"), server.start(harness)
    other.draft("half a thought")  # and it has never been prompted
    server.await_seat(harness, route=NATIVE[harness], presence="idle")
    laptop.await_seat("claude", route=NATIVE["claude"], presence="idle")
    eventually(lambda: harness in laptop.machine.seats(), "the seat to be known")

    claude.prompt("find the port")

    eventually(lambda: laptop.model.said("Port 8080.", "result"), "Claude to read the answer", 90)
    assert server.model.said("Which port?", "result")
    assert len(server.model.said(NOTICE)) == len(laptop.model.said(NOTICE)) == 1
    sent = laptop.machine.json("history")
    assert sorted(message["body"] for message in sent) == ["Port 8080.", "Which port?"]
    for message in sent:
        laptop.await_read(message["id"])
    other.shows("mock answer")
    assert "half a thought" in other.screen() and not server.model.said("half a thought")
    for desk, seat in ((laptop, "claude"), (server, harness)):
        assert NOTICE in tail(desk.machine.home, desk.binding(seat), 40)


@pytest.mark.parametrize("harness", HARNESSES)
def test_woken_through_its_pane_with_the_native_route_off(desks, harness):
    (desk,) = desks("laptop", config="[wake]\nnative = false\n")
    desk.start(harness)
    desk.await_seat(harness, route="pane", presence="idle")
    wake(desk, harness)
    wake(desk, harness)


def test_a_claude_that_holds_outside_messages_is_woken_by_a_hook_that_arms_itself_again(desks):
    (desk,) = desks("laptop", config="[wake]\npane = false\n")
    settings = json.loads((desk.machine.folder / ".claude/settings.json").read_text())
    desk.write(".claude/settings.json", settings | {"crossSessionInbound": "hold"})
    desk.start("claude")
    for _ in range(2):
        desk.await_seat("claude", route="claude-rewake", presence="idle")
        wake(desk, "claude")


def test_no_hook_stays_waiting_where_claudes_inbox_works(desks):
    (desk,) = desks("laptop")
    desk.start("claude")
    desk.await_seat("claude", route="claude-inbox")
    wake(desk, "claude")
    claude = psutil.Process(desk.binding("claude").agent.pid)

    def waiting():
        commands = [child.as_dict(["cmdline"], ()) for child in claude.children(recursive=True)]
        return any("Rewake" in command["cmdline"] for command in commands)

    eventually(lambda: not waiting(), "the hooks to end")


def test_a_second_claude_account_is_spawned_beside_the_first_and_woken(desks):
    work = '[agent.work]\nargv = ["claude"]\nenv = { CLAUDE_CONFIG_DIR = "~/.claude-work" }\n'
    (desk,) = desks("laptop", config=work)
    folder = desk.machine.folder / ".claude-work"
    desk.onboard_claude(folder.name)
    desk.machine.run("setup", "--apply", env={"CLAUDE_CONFIG_DIR": str(folder)})
    for name in ("claude", "work"):
        desk.machine.as_person("spawn", name, "--name", name)
        desk.await_seat(name, route="claude-inbox", presence="idle")
    wake(desk, "work")
    assert (folder / f"sessions/{desk.binding('work').agent.pid}.json").exists()


def test_codex_is_not_woken_before_its_tools_have_started(desks):
    (desk,) = desks("laptop")
    config = desk.machine.folder / ".codex/config.toml"
    desk.write("slow", f'#!/bin/sh\nsleep 8\nexec {RELAYD} "$@"\n')
    (slow := desk.machine.folder / "slow").chmod(0o700)
    assert RELAYD in config.read_text()
    config.write_text(config.read_text().replace(RELAYD, str(slow)))
    desk.start("codex")
    desk.await_seat("codex", route="codex-app-server")
    wake(desk, "codex")
    assert "inbox" in desk.model.requests[0].tools


def test_codex_without_its_daemon_is_woken_through_its_queue(desks):
    (desk,) = desks("laptop")
    desk.start("codex", "--no-daemon").converse("hello")
    desk.await_seat("codex", route="codex-queue", presence="idle")
    wake(desk, "codex")


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_new_conversation_and_a_resumed_one_keep_the_seat(desks, harness):
    (desk,) = desks("laptop")
    agent = desk.start(harness, env={"RELAYD_SEAT": "builder"})
    agent.converse("the first topic")
    desk.await_seat("builder", presence="idle")
    first = desk.binding("builder")

    agent.prompt("/clear" if harness == "claude" else "/new")
    eventually(lambda: not re.search(r"mock answer|/new", agent.screen()), "a clear screen")
    agent.converse("the second topic")
    desk.await_seat("builder", presence="idle")
    second = desk.binding("builder")
    assert second.generation == first.generation and second.conversation != first.conversation
    wake(desk, "builder")

    agent.quit()
    eventually(lambda: desk.binding("builder") is None, "the binding to end")
    resume = {"claude": "--resume", "codex": "resume", "opencode": "--session"}[harness]
    desk.start(harness, resume, second.conversation)
    desk.await_seat("builder", route=NATIVE[harness], presence="idle")
    wake(desk, "builder")
    assert desk.binding("builder").conversation == second.conversation


def test_two_codex_sessions_on_one_daemon_have_their_own_seats_and_panes(desks):
    (desk,) = desks("laptop")
    agents = {}
    for seat in ("front", "back"):
        agents[seat] = desk.start("codex", env={"RELAYD_SEAT": seat})
        desk.await_seat(seat, route="codex-app-server")
    for seat, agent in agents.items():
        assert desk.binding(seat).pane.id == agent.pane

    wake(desk, "back")

    agents["back"].shows(NOTICE)
    assert NOTICE not in agents["front"].screen()
    desk.model.on("report", call("send", to="script", body="Done."))
    agents["front"].prompt("report")
    (report,) = eventually(lambda: desk.machine.json("inbox", "--as", "script"), "the report")
    assert report["from"] == "front"


def test_a_command_in_codexs_sandbox_fails_loudly_and_names_the_tool(desks):
    (desk,) = desks("laptop")
    desk.model.on("use the shell", call("shell", command=f"{RELAYD} send script hello"))
    desk.start("codex").prompt("use the shell")
    (result,) = eventually(lambda: desk.model.said("", "result"), "the command's output")
    assert "MCP tool `send`" in result and "exited with code 1" in result
    assert desk.machine.bodies() == []
