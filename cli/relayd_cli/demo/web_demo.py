"""This module runs `relayd demo --web`, whose nodes keep going to be explored in a browser."""

import itertools
import shutil
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import msgspec

from relayd.seats.caller import user_name
from relayd.system.clock import wait_until
from relayd.terminals.tmux_server import tmux_argv
from relayd_auth.errors import RelaydError
from relayd_cli.demo.fleet import ChildProcess, DemoMachine, TemporaryFleet, temporary_fleet
from relayd_cli.demo.narration import heading, note
from relayd_cli.demo.script import ROOM
from relayd_cli.demo.stand_in import SCREEN
from relayd_cli.demo.terminal import DemoTerminal, demo_terminal, end_tmux
from relayd_cli.demo.walkthrough import DemoNodes

_STAND_IN = (sys.executable, "-P", "-m", "relayd_cli.demo.stand_in")
_CONFIG = f"""
[notify]
command = ["true"]

[agent.stand-in]
argv = {msgspec.json.encode(_STAND_IN).decode()}
description = "A scripted stand-in for an agent"
{SCREEN}"""
_PRESENT_S, _AWAY_S = 45, 15
_TASKS = (
    ("Write the release notes", "done"),
    ("Renew the screenshots", "block", "--note", "The staging site is down"),
)


class _AddedTask(msgspec.Struct):
    id: str


def run_web_demo() -> None:
    if not shutil.which("tmux"):
        raise RelaydError("The stand-in agents need tmux.", "Install it, or leave out --web.")
    with suppress(KeyboardInterrupt), temporary_fleet() as fleet, ExitStack() as cleanup:
        terminal = cleanup.enter_context(demo_terminal(fleet))
        heading("Starting three nodes, with scripted stand-ins for agents")
        line = _link(fleet)
        for machine in line[1:]:  # what a page launches runs in a tmux of that node's own
            cleanup.callback(end_tmux, fleet, tmux_argv(machine.home))
        cleanup.callback(fleet.close)  # first, so that no daemon launches another
        _populate(line, terminal)
        _play_a_night(line, terminal)
        asking = _ask_to_poke(line)
        link = terminal.run(line.laptop, "web", "--print-url").strip()
        heading("Open this link within five minutes. It works once.")
        click.echo(f"  {link}")
        note(
            f"Answer what waits on the first page, post in the room '{ROOM}', launch the agent\n"
            "`stand-in` on the laptop or the hub, and watch the server come and go. Ctrl-C ends it."
        )
        _cycle_server(line, asking)
    click.secho("\nNothing is left behind.", fg="green")


def _link(fleet: TemporaryFleet) -> DemoNodes:
    laptop, hub, server = fleet.add("laptop"), fleet.add("hub", listens=True), fleet.add("server")
    for machine in (laptop, hub, server):
        Path(machine.home.config).write_text(_CONFIG)
    fleet.start(laptop, hub, server)
    for machine in (hub, laptop, server):
        if machine is not hub:
            machine.join(hub)
        project = fleet.folder / f"{machine.name}-files" / "webshop"
        project.mkdir(parents=True)
        machine.run("team", "create", "shop", "--project", str(project))
    return DemoNodes(fleet, laptop, hub, server)


def _populate(line: DemoNodes, terminal: DemoTerminal) -> None:
    fleet, laptop, hub, server = line
    hub.run("seat", "add", "nightly")
    laptop.run("seat", "add", "docs")
    for room in (ROOM, "incidents"):
        hub.run("room", "create", room)
    fleet.wait(lambda: all(ROOM in m.run("room", "list") for m in (laptop, server)), "the rooms")
    for machine, seat in ((laptop, "planner"), (hub, "builder"), (server, "reviewer")):
        terminal.open(machine, "run", "--name", seat, "--", *_STAND_IN)
    terminal.open(hub, "run", "--name", "deployer", "--", *_STAND_IN, "--at-a-dialog")
    for operation in ("peek", "poke", "spawn", "stop"):
        _rule(terminal, hub, "allow", operation, "*@laptop")
    _rule(terminal, laptop, "ask", "poke", "nightly@hub")
    fleet.wait(lambda: "planner" in hub.run("seat", "list"), "the hub to hear of planner")
    hub.run("send", "planner,docs", "The nightly build passed", "--as", "nightly")


def _play_a_night(line: DemoNodes, terminal: DemoTerminal) -> None:
    """Give the first page tasks to report, and a question to answer."""
    laptop = line.laptop
    for title, *ending in _TASKS:
        task = laptop.run_json(_AddedTask, "task", "add", title, "--as", "docs").id
        laptop.run("task", "claim", task, "--as", "docs")
        laptop.run("task", ending[0], task, *ending[1:], "--as", "docs")
    terminal.run(laptop, "inbox")  # This makes the person's mailbox.
    question = "The release notes are ready. Shall I publish them today?"
    laptop.run("send", f"{user_name()}@laptop", question, "--as", "docs")


def _rule(
    terminal: DemoTerminal, machine: DemoMachine, effect: str, operation: str, sender: str
) -> None:
    terminal.run(machine, "policy", "add", effect, "--op", operation, "--from", sender)


def _ask_to_poke(line: DemoNodes) -> ChildProcess:
    poke = ["poke", "planner", "Please tag the release", "--as", "nightly", "--timeout", "3600"]
    with (line.fleet.folder / "poke.out").open("wb") as output:
        return line.fleet.spawn(line.hub.home, poke, output, output)


def _cycle_server(line: DemoNodes, asking: ChildProcess) -> None:
    fleet, _, hub, server = line

    def pause(seconds: float) -> None:
        if wait_until(lambda: fleet.interrupted, seconds):
            raise KeyboardInterrupt

    for build in itertools.count(1):
        pause(_PRESENT_S)
        server.run("down")
        note("The server has gone away.")
        report = f"Scripted build {build} passed, while the server was away."
        hub.run("room", "post", "incidents", report, "--as", "nightly")
        pause(_AWAY_S)
        fleet.start(server)
        note("The server is back.")
        if asking.poll() is not None:
            asking = _ask_to_poke(line)
