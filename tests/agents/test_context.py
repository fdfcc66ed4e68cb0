"""The real agents pay little for relayd, and long answers and calls get through to them."""

import re

import pytest

from bench.context import cost, request_with_tools
from tests.support.model import call
from tests.support.processes import eventually

# Codex cuts by bytes, and OpenCode by lines.
BODIES = {
    "claude": [f'line {n} "quoted"' for n in range(1500)],
    "codex": [f'line {n} {"of a report " * 6}"quoted"' for n in range(280)],
    "opencode": [str(n) for n in range(2400)],
}


def read_on(results):
    more = re.search(r"ids=\W+(\w+)\W+ and offset=(\d+)", results[-1])
    # Through the group, as `read` is also the name of a tool of OpenCode's.
    return more and call("mail", tool="read", arguments={"ids": [more[1]], "offset": more[2]})


@pytest.mark.long
@pytest.mark.parametrize("harness", BODIES)
def test_an_agent_pays_little_and_gets_everything(fleet, desk_at, harness):
    desk = desk_at(fleet.machine("box"))
    machine, model = desk.machine, desk.model
    machine.run("setup", "--apply")
    machine.run("up")
    agent = desk.start(harness, env={"CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "4000"})
    assert 0 < cost(request_with_tools(desk, agent)) <= 1000

    # It gets its seat only now, long after its MCP server started.
    machine.run("team", "create", "shop", "--project", desk.project)
    machine.run("seat", "add", "script")
    model.on("take a seat", call("whoami"))
    agent.converse("take a seat")
    desk.await_seat(harness, presence="idle")
    task = machine.json("task", "add", "Paint the shed", "--as", "script")["id"]
    model.on("Mail from script", call("task_show", id=task), call("inbox"), *[read_on] * 6)
    desk.await_read(machine.send("script", harness, "\n".join(BODIES[harness])))

    def received():
        parts = "\n".join(model.said("--- message", "result"))
        parts = parts.replace("\\n", "\n").replace('\\"', '"')  # Codex shows JSON.
        return re.findall("(?m)^> (.*)", parts) == BODIES[harness]

    eventually(received, "every line to reach the model")
    assert model.said("Paint the shed", "result")
    assert cost(model.requests[-1]) <= 8000
    assert re.search("relayd_+control|'name': 'control'", str(model.requests[-1].body))
    if harness == "opencode":  # The others keep the list that they fetched first.
        assert "relayd_roster" in model.requests[-1].tools
    if harness == "claude":
        desk.await_seat(harness, presence="idle")
        model.on("be patient", call("wait", timeout=33))  # It checks for silence every 30 s.
        agent.prompt("be patient")
        eventually(lambda: model.said("No mail came", "result"), "the wait to end", timeout=60)
