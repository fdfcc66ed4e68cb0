"""What relayd adds to each request that a real agent makes, as the mock model receives it."""

import json
import os
import re
from importlib import import_module

from tests.support.agents import HARNESSES, INSIDE, AgentProfile, Desk
from tests.support.processes import eventually

PROFILED = ("pi", "gemini", "copilot", "hermes")


def _size(value):
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def cost(request):
    """The bytes of relayd's tools, and of every other line that names it or is its instructions."""
    body = dict(request.body)
    tools = body.pop("tools")
    tools = [each for tool in tools for each in tool.get("functionDeclarations") or [tool]]
    ours = [tool for tool in tools if "relayd" in tool.get("function", tool).get("name", "")]
    others = [body, [tool for tool in tools if tool not in ours]]
    lines = [line for text in _texts(others) for line in text.splitlines()]
    named = [line for line in lines if re.search("relayd|^Mail between agents", line)]
    # Gemini CLI describes its skill tool anyway, and relayd adds only its name there.
    named = [", 'relayd'" if line.startswith("Activates a spec") else line for line in named]
    return sum(map(_size, [*ours, *named]))


def request_with_tools(desk, agent):
    """Some agents begin a turn without waiting for an MCP server."""

    def asked():
        agent.converse(f"request {len(desk.model.requests)}.")
        request = desk.model.requests[-1]
        listed = json.dumps(request.body)
        return re.search(r'relayd[-_]+(mail|claim)|"name": "(mail|claim)"', listed) and request

    return eventually(asked, "a request with relayd's tools", timeout=120)


def _measured(desk, harness):
    agent = desk.start(harness)
    found = cost(request_with_tools(desk, agent))
    desk.tmux("kill-pane", "-t", agent.pane)
    return found


def measure(fleet):
    os.environ[INSIDE] = "1"  # __main__ has made the namespaces
    for module in PROFILED:
        import_module(f"tests.support.profiles.{module}")
    profiles = {each.name: each() for each in AgentProfile.__subclasses__()}
    for harness, profile in (dict.fromkeys(HARNESSES) | profiles).items():
        desk = Desk(fleet.machine(harness), profile)
        desk.machine.run("setup", "--apply", "--harness", harness)
        desk.machine.run("up")
        unseated = _measured(desk, harness)
        desk.machine.run("team", "create", "shop", "--project", desk.project)
        seated = _measured(desk, harness)
        desk.tmux("kill-server")
        desk.model.close()
        desk.machine.run("down")
        yield f"{harness}: a request, seated", f"{seated:,} bytes", f"{unseated:,} with no seat"
