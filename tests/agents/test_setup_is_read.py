"""The real agents read what setup writes in the way that it is meant."""

import json
import os

import pytest

from tests.support.agents import INSIDE
from tests.support.model import call
from tests.support.processes import eventually


@pytest.fixture
def desk(fleet, desk_at):
    return desk_at(fleet.machine("box")) if os.environ.get(INSIDE) else None


def set_up(desk, *options):
    machine = desk.machine
    machine.run("team", "create", "shop", "--project", str(desk.project))
    machine.run("up")
    machine.run("setup", "--apply", *options)
    return machine


def calls_whoami_unasked(desk, agent):
    desk.model.on("who are you", call("whoami"))
    agent.prompt("who are you")
    eventually(lambda: desk.model.said("shop", "result"), "the tool's answer", timeout=90)


def test_claude(desk):
    set_up(desk)
    calls_whoami_unasked(desk, desk.start("claude"))


def test_codex_and_its_trust(desk):
    machine = set_up(desk, "--codex-allow-commands")
    assert "does not trust" in machine.run("doctor", code=1).out
    agent = desk.start("codex")
    machine.run("doctor")

    def has_the_tools():  # Codex begins a turn without waiting for an MCP server
        before = len(desk.model.said("hello"))
        agent.prompt("hello")
        eventually(lambda: len(desk.model.said("hello")) > before, "the turn")
        return any("whoami" in request.tools for request in desk.model.requests)

    eventually(has_the_tools, "the MCP server", timeout=60)
    calls_whoami_unasked(desk, agent)
    check = ["codex", "execpolicy", "check", "--rules", ".codex/rules/relayd.rules", "relayd"]
    for word, decision in (("send", "allow"), ("run", None)):
        assert machine.spawn([*check, word]).finish().json().get("decision") == decision
    machine.run("setup", "--remove")
    assert "mcp_servers" not in (machine.folder / ".codex/config.toml").read_text()


def test_opencode(desk):
    machine = set_up(desk)
    rules = json.loads(machine.spawn(["opencode", "debug", "config"]).finish().out)["permission"]
    assert next(iter(rules.items())) == ("relayd_*", "ask") and rules["relayd_send"] == "allow"
    calls_whoami_unasked(desk, desk.start("opencode"))
