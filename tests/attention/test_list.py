"""What waits for a person, as the owner of a laptop and two servers meets it."""

import os
import signal
from pathlib import Path

import pytest

from relayd.seats import bindings
from relayd.seats.caller import user_name
from relayd.status.attention import list_attention
from relayd.teams.directory import add_project, find_team
from relayd.wake import usage_limits
from relayd_api.client import Client
from tests.api.test_mcp import agent
from tests.support.control import Site, held
from tests.support.processes import eventually
from tests.support.puppet import Puppet

_AGENTS = """
[agent.idler]
argv = ["cat"]
[agent.exiter]
argv = ["sh", "-c", "until [ -s code ]; do sleep 0.1; done; exit $(cat code; rm code)"]
"""


@pytest.fixture
def anyio_backend():
    return "asyncio"


def items(machine, kind):
    with machine.open() as node:
        return [item for item in list_attention(node) if item.kind == kind]


def appears(machine, kind):
    eventually(lambda: items(machine, kind), f"{machine.name} to list a {kind}")
    (item,) = items(machine, kind)
    return item


def clears(machine, kind):
    eventually(lambda: not items(machine, kind), f"the {kind} to clear on {machine.name}")


def outcomes(machine):
    with machine.open() as node:
        return dict(node.db.rows("SELECT seat, outcome FROM agent_periods WHERE state = 'running'"))


@pytest.mark.long
def test_a_laptop_learns_of_all_that_waits_behind_a_hub(fleet):
    laptop, hub, far = fleet.line(laptop="alice", hub="bob", far="carol")
    with far.open() as node:
        add_project(node, find_team(node, "shop").id, str(far.folder))
    Path(far.home.config).write_text(_AGENTS)
    assert laptop.json("attention") == []

    worker = Puppet(far, env={"RELAYD_SEAT": "carol"})
    worker.hook("SessionStart")
    worker.hook("PermissionRequest", tool_name="Bash", tool_input={"command": "echo secret"})
    prompt = appears(laptop, "prompt")
    assert (prompt.node, prompt.seat, prompt.stale) == ("far", "carol", False)
    assert "Bash" in prompt.text and "secret" not in repr(prompt)
    at_home = appears(far, "prompt")
    assert (at_home.id, at_home.next_step) == (prompt.id, "Answer it in its terminal.")
    assert laptop.run("status", "--check").out.startswith("Waiting for you")
    assert "Nothing is wrong" not in laptop.run("status", "--problems").out
    assert "agent may not" in worker.run("attention", "dismiss", prompt.id, code=None).err
    worker.hook("PostToolUse")
    clears(laptop, "prompt")

    with far.open() as node:
        generation = bindings.latest(node, find_team(node, "shop").id, "carol").generation
        usage_limits.record(node, generation, "out of credit")
        assert "out of credit" in appears(laptop, "stalled").text
        usage_limits.lift(node, generation)
    clears(laptop, "stalled")

    laptop.run("down")
    for name in ("killed", "stopped"):
        far.as_person("spawn", "idler", "--name", name)
    far.as_person("stop", "stopped")
    for name, code in (("finished", 0), ("crashed", 3)):
        far.as_person("spawn", "exiter", "--name", name)
        (far.folder / "code").write_text(str(code))
        eventually(lambda name=name: outcomes(far).get(name))
    os.kill(far.json("seat", "history", "killed")[0]["pid"], signal.SIGKILL)
    worker.hook("SessionEnd")
    worker.exit()
    ends = {"killed": "died", "crashed": "died", "stopped": "stopped", "finished": "quit"}
    eventually(lambda: outcomes(hub) == ends | {"carol": "quit"})
    laptop.run("up")
    eventually(lambda: len(items(laptop, "died")) == 2)
    crashed, killed = items(laptop, "died")
    assert "exit status 3" in crashed.text and "signal" in killed.text
    assert "relayd spawn exiter --name crashed" in crashed.next_step
    far.as_person("spawn", "idler", "--name", "killed")
    laptop.run("attention", "dismiss", crashed.id[:6].upper())
    clears(hub, "died")
    assert "settled" in laptop.run("attention", "dismiss", crashed.id, code=None).err

    Path(far.home.config).write_text("[nonsense]\n")
    problem = appears(laptop, "problem")
    assert problem.node == "far" and "nonsense" in problem.text
    far.run("down")
    eventually(lambda: items(laptop, "problem")[0].stale)
    shown = laptop.run("attention").out
    assert "far is out of contact" in shown and problem.id in shown


@pytest.mark.quick
def test_mail_is_listed_until_it_is_read_with_no_daemon(solo):
    solo.as_person("inbox")
    first = solo.send("alice", f"{user_name()}@solo", "the password is hunter2")
    (item,) = solo.json("attention")
    assert (item["kind"], item["detail"]) == ("mail", "the password is hunter2")
    assert "hunter2" not in item["text"] and first[:8] in item["next_step"]
    solo.as_person("read", first)
    assert not items(solo, "mail")


@pytest.mark.anyio
async def test_every_interface_has_the_list(solo):
    site = Site(solo)
    solo.run("up")
    watching = solo.start("attention", "--watch", "--json")
    with site.tmux, Client(solo.home) as client:
        bob = site.agent("bob", dialog=True)
        assert appears(solo, "prompt").id.encode() in watching.stdout.readline()
        bob.set(dialog=False)
        clears(solo, "prompt")

        solo.run("policy", "add", "ask", "--op", "poke", "--from", "alice@solo")
        request = held(solo.start("poke", "bob", "secret words", "--as", "alice"))
        assert appears(solo, "approval").id == request
        assert "secret words" in solo.as_person("attention").out
        async with agent(solo, "alice") as alice:
            told = await alice("attention")
        assert "asks to poke bob" in told and "secret" not in told
        assert [item.id for item in client.attention()] == [request]
        assert client.dismiss(request).id == request
        assert client.attention() == client.status().attention == []
