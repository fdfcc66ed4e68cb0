"""All that a release offered to programs still exists. The lists come from that release itself."""

import sys
from pathlib import Path

import pytest

from tests.releases.surface import fields
from tests.support.releases import McpPipe, machine_running

SURFACE = Path(__file__).with_name("surface.py")
# A word in capitals is the id that the last command of that name printed.
SCRIPT = """
team create shop
seat add alice --tag backend
seat add bob
up
send bob hello --as alice
wait --as bob
inbox --list --as bob
inbox --as bob
read SEND --as bob
ack SEND --as bob
receipts SEND
thread SEND
history
search hello --as bob
retract SEND --as alice
room create lobby
room join lobby --as alice
room post lobby hello --as alice
room history lobby
room list
task add mend --as alice
task claim TASK --as bob
task note TASK begun --as bob
task list
task done TASK --as bob
task show TASK
seat list
whoami --as alice
policy add allow --op peek --from alice@* --target bob
policy list
agents
team list
team invite
service status
status
doctor
backup
verify
rebuild
down
"""


@pytest.fixture
def machines(fleet, release):
    return machine_running(fleet, "old", release), fleet.machine("new")


def assert_kept(old, new):
    old, new = set(old), set(new)
    assert len(old) > 100, "too little was found for this to be a test"
    assert sorted(old - new) == []


def test_commands_flags_routes_and_the_python_client(machines):
    old, new = machines

    def facts(machine, python):
        done = machine.spawn([python, "-P", SURFACE]).finish()
        assert done.code == 0, done.err
        return done.out.splitlines()

    assert_kept(facts(old, old.venv / "bin/python"), facts(new, sys.executable))


def test_mcp_tools(machines):
    def facts(machine):
        for tool in McpPipe(machine, "alice").ask("tools/list")["tools"]:
            name, schema = tool["name"], tool["inputSchema"]
            yield f"{name} requires {sorted(schema.get('required', ()))}"
            yield from fields(schema, schema.get("$defs", {}), name)

    assert_kept(*map(facts, machines))


def test_the_fields_that_commands_print(machines):
    def places(value, place):
        yield place
        if isinstance(value, list):
            for each in value:
                yield from places(each, f"{place}[]")
        elif isinstance(value, dict) and not place.endswith(".clock"):  # its keys are data
            for name, each in value.items():
                yield from places(each, f"{place}.{name}")
        elif value is not None:
            yield f"{place} is {type(value).__name__}"

    def facts(machine):
        ids = {}
        for line in SCRIPT.strip().splitlines():
            words = [ids.get(word, word) for word in line.split()]
            printed = machine.json(*words, code=None if line == "doctor" else 0)
            if isinstance(printed, dict) and "id" in printed:
                ids[words[0].upper()] = printed["id"]
            yield from places(printed, f"{line}: ")

    assert_kept(*map(facts, machines))
