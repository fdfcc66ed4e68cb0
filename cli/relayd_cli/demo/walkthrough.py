"""This module runs the demo's steps. Each one checks what it claims."""

import shutil
from typing import NamedTuple

import click

from relayd.common.names import SHORT_ID
from relayd.control.approvals import Approval
from relayd.mail.messages import Message
from relayd.mail.receipts import Delivery
from relayd.seats.caller import user_name
from relayd.status.model import Status
from relayd_auth.errors import RelaydError
from relayd_cli.demo.fleet import DemoMachine, TemporaryFleet, temporary_fleet
from relayd_cli.demo.narration import heading, note, show
from relayd_cli.demo.terminal import DemoTerminal, demo_terminal

_FIRST = "Please run the tests"
_SECOND = "Then tag the release"
_ON_SCREEN = "A stand-in for an agent, at work on the server"


class DemoNodes(NamedTuple):
    fleet: TemporaryFleet
    laptop: DemoMachine
    hub: DemoMachine
    server: DemoMachine


def run_demo() -> None:
    with temporary_fleet() as fleet:
        line = _set_up(fleet)
        for step in (_send_across, _send_through_an_outage, _show_the_fleet, _peek_across):
            step(line)
    click.secho("\nBoth messages arrived and were read. Nothing is left behind.", fg="green")


def _set_up(fleet: TemporaryFleet) -> DemoNodes:
    heading("Three nodes in a line, linked by SSH on loopback")
    note(f"laptop (alice) ---> hub <--- server (bob)\nin {fleet.folder}")
    laptop, hub, server = fleet.add("laptop"), fleet.add("hub", listens=True), fleet.add("server")
    fleet.start(laptop, hub, server)
    show(hub, "team", "create", "shop")
    for machine, seat in ((server, "bob"), (laptop, "alice")):
        machine.join(hub)
        note(f"Joined shop as {machine.name}. It dials only the hub, at {hub.address}.")
        show(machine, "seat", "add", seat)
    fleet.wait(lambda: "bob" in laptop.run("seat", "list"), "the laptop to hear of bob")
    return DemoNodes(fleet, laptop, hub, server)


def _send_across(line: DemoNodes) -> None:
    heading("Mail crosses the hub")
    _receive(line, _send(line, _FIRST), _FIRST)


def _send_through_an_outage(line: DemoNodes) -> None:
    heading("The hub goes down, and mail waits")
    show(line.hub, "down")
    message = _send(line, _SECOND)
    show(line.laptop, "receipts", message)
    if _state(line, message) != "stored":
        raise RelaydError("A message is said to have left the laptop while the hub was down.")
    heading("The hub comes back, and the mail moves by itself")
    line.fleet.start(line.hub)
    note("Started the hub's daemon again.")
    _receive(line, message, _SECOND)


def _show_the_fleet(line: DemoNodes) -> None:
    def all_reachable() -> bool:
        return all(node.reachable for node in line.laptop.run_json(Status, "status").teams[0].nodes)

    heading("The fleet, as the laptop sees it")
    line.fleet.wait(all_reachable, "every node to be reachable")
    show(line.laptop, "status")


def _peek_across(line: DemoNodes) -> None:
    heading("A peek crosses the hub, once the server's owner approves it from the laptop")
    if not shutil.which("tmux"):
        note("Skipped: tmux is not installed.")
        return
    fleet, laptop, _, server = line
    # The demo's own requests are no reason for a notification on this desktop.
    for machine in (laptop, line.hub, server):
        with open(machine.home.config, "w") as config:
            config.write('[notify]\ncommand = ["true"]\n')
    with demo_terminal(fleet) as terminal:
        stand_in = ("sh", "-c", 'echo "$0"; exec cat', _ON_SCREEN)
        pane = terminal.open(server, "run", "--name", "builder", "--", *stand_in)
        fleet.wait(lambda: _ON_SCREEN in terminal.tmux("capture-pane", "-pt", pane), "the pane")
        fleet.wait(lambda: "builder" in laptop.run("seat", "list"), "the laptop to hear of builder")
        note("builder runs in tmux on the server. Other panes play its owner, who is away.")
        owner = f"{user_name()}@laptop"
        terminal.run(laptop, "inbox")  # This makes the owner's mailbox.
        fleet.wait(lambda: owner in server.run("seat", "list"), "the server to hear of its owner")
        show(server, "policy", "add", "allow", "--op", "approve", "--from", owner, at=terminal)
        show(server, "policy", "add", "ask", "--op", "peek", "--from", "alice@laptop", at=terminal)
        seen = fleet.folder / "peek.out"
        with seen.open("wb") as output:
            peek = fleet.spawn(laptop.home, ["peek", "builder", "--as", "alice"], output, output)
        note("On the laptop, `relayd peek builder --as alice` starts, and waits.")
        fleet.wait(lambda: peek.poll() is not None or seen.stat().st_size > 0, "the request")
        for held in server.run_json(list[Approval], "approvals"):
            _approve_from_the_laptop(line, terminal, held.id)
        fleet.wait(lambda: peek.poll() is not None, "the peek")
        if _ON_SCREEN not in (printed := seen.read_text(errors="replace")):
            raise RelaydError("The peek did not show builder's screen.", printed)
        note(f"The laptop is shown:\n{printed.rstrip()}")
        show(server, "audit")


def _approve_from_the_laptop(line: DemoNodes, terminal: DemoTerminal, request: str) -> None:
    line.fleet.wait(
        lambda: request in terminal.run(line.laptop, "approvals"), "the request to reach the laptop"
    )
    show(line.laptop, "attention", at=terminal)
    show(line.laptop, "approve", request, "--yes", at=terminal)


def _send(line: DemoNodes, body: str) -> str:
    show(line.laptop, "send", "bob", body, "--as", "alice")
    return line.laptop.run_json(list[Message], "history")[-1].id[:SHORT_ID]


def _receive(line: DemoNodes, message: str, body: str) -> None:
    line.fleet.wait(lambda: _state(line, message) == "replicated", f"{body!r} to arrive")
    if body not in show(line.server, "inbox", "--as", "bob"):
        raise RelaydError(f"{body!r} is not in bob's inbox.")
    line.fleet.wait(lambda: _state(line, message) == "read", "the receipt to come back")
    show(line.laptop, "receipts", message)


def _state(line: DemoNodes, message: str) -> str:
    return line.laptop.run_json(list[Delivery], "receipts", message)[0].state
