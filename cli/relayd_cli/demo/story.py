"""The demo's steps. Each one checks what it claims."""

import shutil
from typing import NamedTuple

import click

from relayd.control.approvals import Approval
from relayd.mail.messages import Message
from relayd.mail.receipts import Delivery
from relayd.names import SHORT_ID
from relayd.status.model import Status
from relayd_auth.errors import RelaydError
from relayd_cli.demo.fleet import Machine, TemporaryFleet, temporary_fleet
from relayd_cli.demo.narration import heading, note, show
from relayd_cli.demo.terminal import own_terminal

_FIRST = "Please run the tests"
_SECOND = "Then tag the release"
_ON_SCREEN = "A stand-in for an agent, at work on the server"


class Line(NamedTuple):
    fleet: TemporaryFleet
    laptop: Machine
    hub: Machine
    server: Machine


def run_demo() -> None:
    with temporary_fleet() as fleet:
        line = _set_up(fleet)
        for step in (_send_across, _send_through_an_outage, _show_the_fleet, _peek_across):
            step(line)
    click.secho("\nBoth messages arrived and were read. Nothing is left behind.", fg="green")


def _set_up(fleet: TemporaryFleet) -> Line:
    heading("Three nodes in a line, linked by SSH on loopback")
    note(f"laptop (alice) ---> hub <--- server (bob)\nin {fleet.folder}")
    laptop, hub, server = fleet.add("laptop"), fleet.add("hub", listens=True), fleet.add("server")
    fleet.start(laptop, hub, server)
    show(hub, "team", "create", "shop")
    for machine, seat in ((server, "bob"), (laptop, "alice")):
        token = hub.run("team", "invite").strip()
        joined = machine.run("team", "join", token, "--at", str(hub.address))
        note(f"{joined.strip()} It dials only the hub, at {hub.address}.")
        show(machine, "seat", "add", seat)
    fleet.wait(lambda: "bob" in laptop.run("seat", "list"), "the laptop to hear of bob")
    return Line(fleet, laptop, hub, server)


def _send_across(line: Line) -> None:
    heading("Mail crosses the hub")
    _receive(line, _send(line, _FIRST), _FIRST)


def _send_through_an_outage(line: Line) -> None:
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


def _show_the_fleet(line: Line) -> None:
    def all_reachable() -> bool:
        return all(node.reachable for node in line.laptop.ask(Status, "status").teams[0].nodes)

    heading("The fleet, as the laptop sees it")
    line.fleet.wait(all_reachable, "every node to be reachable")
    show(line.laptop, "status")


def _peek_across(line: Line) -> None:
    heading("A peek crosses the hub, once it is approved on the server")
    if not shutil.which("tmux"):
        note("Skipped: tmux is not installed.")
        return
    fleet, laptop, _, server = line
    # The demo's own requests are no reason for a notification on this desktop.
    with open(server.home.config, "w") as config:
        config.write('[notify]\ncommand = ["true"]\n')
    with own_terminal(fleet) as terminal:
        stand_in = ("sh", "-c", 'echo "$0"; exec cat', _ON_SCREEN)
        pane = terminal.open(server, "run", "--name", "builder", "--", *stand_in)
        fleet.wait(lambda: _ON_SCREEN in terminal.tmux("capture-pane", "-pt", pane), "the pane")
        fleet.wait(lambda: "builder" in laptop.run("seat", "list"), "the laptop to hear of builder")
        note("builder runs in tmux on the server. Another pane there plays the server's owner.")
        show(server, "policy", "add", "ask", "--op", "peek", "--from", "alice@laptop", at=terminal)
        seen = fleet.folder / "peek.out"
        with seen.open("wb") as output:
            peek = fleet.spawn(laptop.home, ["peek", "builder", "--as", "alice"], output, output)
        note("On the laptop, `relayd peek builder --as alice` starts, and waits.")
        fleet.wait(lambda: peek.poll() is not None or seen.stat().st_size > 0, "the request")
        for held in server.ask(list[Approval], "approvals"):
            show(server, "approve", held.id, "--yes", at=terminal)
        fleet.wait(lambda: peek.poll() is not None, "the peek")
        if _ON_SCREEN not in (printed := seen.read_text(errors="replace")):
            raise RelaydError("The peek did not show builder's screen.", printed)
        note(f"The laptop is shown:\n{printed.rstrip()}")
        show(server, "audit")


def _send(line: Line, body: str) -> str:
    show(line.laptop, "send", "bob", body, "--as", "alice")
    return line.laptop.ask(list[Message], "history")[-1].id[:SHORT_ID]


def _receive(line: Line, message: str, body: str) -> None:
    line.fleet.wait(lambda: _state(line, message) == "replicated", f"{body!r} to arrive")
    if body not in show(line.server, "inbox", "--as", "bob"):
        raise RelaydError(f"{body!r} is not in bob's inbox.")
    line.fleet.wait(lambda: _state(line, message) == "read", "the receipt to come back")
    show(line.laptop, "receipts", message)


def _state(line: Line, message: str) -> str:
    return line.laptop.ask(list[Delivery], "receipts", message)[0].state
