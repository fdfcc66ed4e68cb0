"""An upgraded server and a new laptop, with a released hub between them."""

import pytest

from relayd.seats.caller import user_name
from tests.support.control import held, reaches
from tests.support.fleet import RELAYD
from tests.support.processes import eventually
from tests.support.releases import machine_running
from tests.support.tmux import Tmux

pytestmark = pytest.mark.long


def test_an_old_rule_names_no_owner_and_an_old_hub_carries_the_answer(fleet, release):
    hub, server = (machine_running(fleet, name, release) for name in ("hub", "server"))
    laptop, owner = fleet.machine("laptop"), f"{user_name()}@laptop"
    hub.run("team", "create", "shop")
    server.join(hub)
    laptop.join(hub)
    server.run("seat", "add", "script")
    server.run("policy", "add", "allow", "--op", "*", "--from", "*@*")
    server.run("policy", "add", "ask", "--op", "poke", "--from", "*@*")
    server.run("down")
    server.command = [RELAYD]
    server.run("up")
    reaches(laptop, server)

    def effect(op):
        asked = ("--op", op, "--from", owner, "--target", "builder")
        return server.json("policy", "explain", *asked, code=None)["effect"]

    def kinds():
        return [item["kind"] for item in laptop.as_person("attention", "--json").json()]

    def approvals():
        return laptop.as_person("approvals", "--json").json()

    assert effect("peek") == "allow"
    assert {effect(op) for op in ("approve", "answer", "instruct")} == {"deny"}
    with Tmux(server) as tmux:
        agent = tmux.agent()
        server.run("seat", "claim", "builder", "--pid", str(agent.pid))
        poke = server.start("poke", "builder", "carry on", "--as", "script")
        request = held(poke)
        eventually(lambda: "approval" in kinds(), "the laptop to hear that something waits")
        assert approvals() == []
        assert laptop.as_person("approve", request, "--yes", code=None).code
        assert agent.received == b""

        server.run("policy", "add", "allow", "--op", "approve", "--from", owner)
        (waiting,) = eventually(approvals, "the request to reach its owner")
        assert (waiting["node"], waiting["text"]) == ("server", "carry on")
        laptop.as_person("approve", request, "--yes")
        assert poke.finish().code == 0
        eventually(lambda: "carry on" in "".join(agent.submitted), "the poke")

        agent.kill()
    (ended,) = eventually(lambda: laptop.json("report")["agents_ended"]["items"], "its end")
    assert (ended["node"], ended["seat"]) == ("server", "builder") and "approval" not in kinds()
    for machine in (hub, server, laptop):
        machine.run("status", "--check")
        machine.run("verify")
