"""Urgent mail and the options of `spawn` work through HTTP, the Python client and MCP."""

import json
import sys
from pathlib import Path

import psutil
import pytest

from relayd.seats import bindings
from relayd.teams.directory import find_team
from relayd_api.client import Client, Draft
from relayd_auth.errors import BadInput, NotFound
from tests.api.test_mcp import agent
from tests.support.control import Site
from tests.support.puppet import Puppet

CONFIG = f"""
[agent.slotted]
argv = {json.dumps([sys.executable, "-c", "input()"])}
slots = {{ resume = ["--resume={{}}"], model = ["--model={{}}"], prompt = ["--", "{{}}"] }}
"""


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
async def test_mail_is_urgent_only_when_asked(solo):
    solo.run("up")
    with Client(solo.home) as client:
        alice, bob = client.team("shop", "alice"), client.team("shop", "bob")
        body = {"from": "alice", "to": "bob", "body": "http", "urgent": True}
        client.call(dict, "POST", "/teams/shop/messages", **body)
        alice.send("bob", "client", urgent=True)
        alice.send_batch([Draft(to="bob", body="batch", urgent=True), Draft(to="bob", body="calm")])
        with pytest.raises(BadInput, match="urgent"):
            alice.send("bob", "never", urgent="very")
        async with agent(solo, "alice") as tools:
            await tools("send", to="bob", body="mcp", urgent=True)
            await tools("send", to="bob", body="plain")
        urgent = {each.body: each.urgent for each in bob.fetch()}
    assert urgent == dict.fromkeys(("http", "client", "batch", "mcp"), True) | {
        "calm": False,
        "plain": False,
    }


@pytest.mark.anyio
async def test_spawn_takes_a_prompt_a_model_and_a_conversation(solo):
    site, options = Site(solo), {"prompt": "--go on", "model": "big", "resume": True}
    solo.run("team", "create", "shop", "--project", solo.folder)
    Path(solo.home.config).write_text(CONFIG)
    site.rule("allow", "spawn")
    for seat in ("by-client", "by-mcp"):
        earlier = Puppet(solo)
        past = {"harness": None, "conversation": f"of-{seat}", "folder": str(solo.folder)}
        site.bind(seat, earlier.pid, **past)
        earlier.exit()
    solo.run("up")
    with Client(solo.home) as client:
        alice = client.team("shop", "alice")
        with pytest.raises(BadInput):
            alice.spawn("slotted", "other", model="--yolo")
        with pytest.raises(NotFound, match="no conversation"):
            alice.spawn("slotted", "other", resume=True)
        alice.spawn("slotted", "by-client", **options)
    async with agent(solo, "alice") as tools:
        assert "spawned" in await tools("spawn", seat="by-mcp", agent="slotted", **options)
    for seat in ("by-client", "by-mcp"):
        with solo.open() as node:
            pid = bindings.holder(node, find_team(node, "shop").id, seat).process.pid
        *flags, prompt = psutil.Process(pid).cmdline()[3:]
        assert flags == [f"--resume=of-{seat}", "--model=big", "--"]
        assert prompt.startswith("alice@solo [relayd poke ") and prompt.endswith("> --go on")
