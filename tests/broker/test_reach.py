"""What needs another node to be awake works through a broker, and through gateways to it.

`far` has only links, to `gate` and `door`. Those two are on the broker with `solo`, which has none.
"""

import json
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect

from relayd.rooms.directory import open_room
from relayd.seats.caller import user_name
from relayd.status.fleet import status
from relayd.teams.directory import find_team
from tests.support.browser import browser, chromium, go  # noqa: F401
from tests.support.control import Site, held
from tests.support.nats import Broker
from tests.support.processes import eventually
from tests.support.puppet import Puppet
from tests.support.star import build_team, dial

pytestmark = pytest.mark.long

PRINTER = """
[agent.printer]
argv = ["sh", "-c", "seq -f %060.0f 1000; echo ready; exec sleep 300"]
"""


@pytest.fixture
def team(fleet, tmp_path):
    with Broker(tmp_path / "broker", config="max_payload: 32KB") as broker:
        far, gate, door, solo = build_team(fleet, 4, names=("far", "gate", "door", "solo"))
        dial([(gate, far), (door, far)])
        broker.set_on(gate, door, solo)
        Path(solo.home.config).write_text(PRINTER)
        listening = far.start("up", "--listen", far.address)
        for starting in [listening, *(machine.start("up") for machine in (gate, door, solo))]:
            assert starting.finish().code == 0
        sites = [Site(machine) for machine in fleet.machines]
        for machine in (far, solo):
            machine.env["RELAYD_SEAT"] = machine.name
        with sites[0].tmux, sites[3].tmux:
            yield broker.servers[0], *sites


def shown(site, field):
    with site.machine.open() as node:
        return {each.name: getattr(each, field) for each in status(node).teams[0].nodes}


def shows(site, field, **wanted):
    what = f"{site.name} to show {field} as {wanted}"
    eventually(lambda: wanted.items() <= shown(site, field).items(), what)


def test_a_node_on_the_broker_alone_takes_part(team, fleet, browser, tmp_path):  # noqa: F811
    server, far, gate, door, solo = team
    shows(solo, "by_broker", far=True, gate=True, door=True)
    shows(far, "broker", far=None, gate="up", door="up", solo="up")
    shows(solo, "lag", far=0, gate=0, door=0)
    shows(far, "lag", solo=0)
    shows(solo, "separates", far=[], gate=[], door=[])
    assert "through the broker and " in solo.run("status").out

    # Seat health, control and approvals go both ways.
    text = "run `make` 你好"
    for asker, target in ((far, solo), (solo, far)):
        agent = target.agent()
        eventually(lambda a=asker, s=agent.seat: a.machine.seats().get(s, {}).get("presence"))
        target.rule("allow", "peek")
        target.rule("ask", "poke")
        target.rule("allow", "approve", f"{user_name()}@{asker.name}")
        assert "? for shortcuts" in asker.run("peek", agent.seat).out
        poking = asker.start("poke", agent.seat, text, "--json")
        request = held(poking)
        assert [row["text"] for row in eventually(lambda a=asker: a.json("approvals"))] == [text]
        asker.approve(request)
        assert poking.finish().json()["outcome"] == "taken" and len(agent.submitted) == 1
        assert [op for op, *_ in target.story(agent.seat)] == ["peek", "approve", "poke"]

    # This screen is larger than the broker's limit on a payload.
    solo.rule("allow", "spawn")
    (project := solo.machine.folder / "shop").mkdir()
    solo.run("team", "create", "shop", "--project", project)
    far.run("spawn", "printer", "--name", "printer", "--node", "solo")
    eventually(lambda: "ready" in far.run("peek", "printer", code=None).out)
    assert far.run("peek", "printer", "--scrollback", "2000").out.count("0" * 56) == 1000

    solo.rule("allow", "answer", f"{user_name()}@far")
    solo.run("setup", "--apply", "--harness", "opencode", "--answer-prompts")
    puppet, reply = Puppet(solo.machine, "opencode"), tmp_path / "reply"
    puppet.run("seat", "claim", "asker")
    puppet.hook("SessionStart")
    hook = shlex.join([*solo.machine.command, "hook", "opencode", "Prompt"])
    dialog = json.dumps({"session_id": puppet.session, "questions": [{"question": "Which?"}]})
    puppet.call(["sh", "-c", f"{hook} >&2"], dialog, reply)
    (row,) = eventually(lambda: far.json("approvals"))
    assert row["id"] in far.run("attention", "--json", code=None).out
    far.machine.as_person("answer", row["id"], "green")
    eventually(lambda: reply.exists() and "green" in reply.read_text(), "the answer")

    task = solo.json("task", "add", "Fix the parser")["id"]
    assert solo.json("task", "claim", task, "--confirm")["provisional"] is False

    with solo.machine.open() as node:
        room = f"/rooms/{open_room(find_team(node, 'shop'), 'plan').id.hex()}"
    fleet.settle(fleet.machines)
    here, there = browser.log_in(solo.machine, room), browser.log_in(far.machine, room)
    here.get_by_label("Your post").press_sequentially("Is it done?")
    expect(there.locator("#activity")).to_contain_text(f"{user_name()}@solo is typing")
    go(here, "/")
    lines = here.locator(".map.wide .link.up", has_text="the broker")
    expect(lines).to_have_count(3)
    expect(here.locator(".map.wide [data-node=gate]")).to_contain_text("through the broker")

    server.kill()
    shows(far, "reachable", gate=True, solo=False)
    expect(lines).to_have_count(0)
    server.start()
    expect(lines).to_have_count(3, timeout=30_000)
    shows(solo, "reachable", far=True)

    # The gateway in use stops, and then the other. Nothing keeps `far` in reach by a loop.
    first, second = (gate, door) if shown(solo, "via")["far"] == "gate" else (door, gate)
    first.run("down")
    shows(solo, "via", far=second.name)
    expect(lines).to_have_count(2)
    assert "? for shortcuts" in solo.run("peek", agent.seat).out
    second.run("down")
    shows(solo, "reachable", far=False, gate=False, door=False)
    assert "cannot be reached" in solo.run("peek", agent.seat, code=None).err
