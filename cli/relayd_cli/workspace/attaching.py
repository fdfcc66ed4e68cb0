"""`attach`: an agent's real pane on this terminal, from this machine or over the user's SSH."""

import os
import shlex
import signal
from contextlib import suppress

from relayd.control.own_tmux import chain
from relayd.links.remote import Remote, ssh_options
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.bindings import Pane
from relayd.seats.directory import Seat, Seats, exact_address
from relayd.teams.directory import Team
from relayd.wake import terminals
from relayd.wake.terminals.terminal import run
from relayd.wake.terminals.tmux import Tmux, client_argv
from relayd_auth.errors import BadInput, NotFound, Refused, Unreachable
from relayd_cli.output import remark
from relayd_cli.workspace.terminal import BAR_STYLE, LEAVE, LEAVE_HINT, LEAVE_KEY, lend_terminal
from relayd_sync.dials import Dial, saved_dials

_SSH_FAILED = 255
_SSH_SETTINGS = ("RemoteCommand=none", "ClearAllForwardings=yes", "ServerAliveInterval=15")
# Any child's end makes tmux find an agent's that it missed, with no daemon to call `have_reaped`.
_REAP = "#(true)"


def attach(team: Team, address: str, ssh: str | None, relayd: str | None, *, here: bool) -> int:
    seat = agent_seat(team, address)
    if seat.node == team.node.me:
        return _show(verified_pane(team, seat), f"{seat.name}@{team.node_name(seat.node)}")
    if here:
        raise NotFound(
            f"That login leads to {team.node.name}, and {seat.name} lives on "
            f"{team.node_name(seat.node)}.",
            "Give that machine's destination with --ssh.",
        )
    return _over_ssh(team, seat, _given_login(seat, ssh, relayd) if ssh else _saved(team, seat))


def agent_seat(team: Team, address: str) -> Seat:
    seat = Seats(team).find(address)
    if seat.is_person:
        raise BadInput(f"{address} is a person.", "Send them mail instead.")
    return seat


def verified_pane(team: Team, seat: Seat) -> Pane:
    held = bindings.holder(team.node, team.id, seat.name)
    if held is None:
        raise NotFound(
            f"No agent is running in the seat {seat.name}.", "`relayd spawn` starts one."
        )
    if held.pane is None or held.pane.terminal != "tmux":
        raise Refused(
            f"The agent in {seat.name} does not run in tmux.",
            "Go to its own terminal, or look with `relayd peek`.",
        )
    return terminals.locate(team.node.home, held).pane


def is_beside_us(pane: Pane) -> bool:
    """Whether it is in this terminal's own tmux window, which would show itself without end."""
    socket, ours = Tmux().named_in(os.environ)
    neighbours = ("list-panes", "-t", pane.id, "-F", "#{pane_id}")
    return socket == pane.socket and ours in run([*_client(pane), *neighbours]).split()


def ssh_logins(node: Node) -> dict[bytes, Dial]:
    """The machines that `peer add` has reached from here."""
    return {dial.peer: dial for dial in saved_dials(node) if dial.destination}


def _client(pane: Pane) -> list[str]:
    return [*client_argv(pane), "-N"]  # it never starts a server


def _show(pane: Pane, label: str) -> int:
    """Its window is linked into a session of our own, so its session keeps its keys and place."""
    tmux, name = _client(pane), f"relayd-view-{os.urandom(3).hex()}"
    view, window = ("-t", f"={name}:"), ("-t", pane.id)
    if is_beside_us(pane):
        run([*tmux, "select-pane", *window])
        remark(f"{label} is in this window, and its pane is now the active one.")
        return 0
    size = ("display-message", "-p", *window, "#{window_width} #{window_height}")
    own_rule = ("show-options", "-wqv", *window, "window-size")
    width, height, *rule = run([*tmux, *chain(size, own_rule)]).split()
    options = {
        "destroy-unattached": "off",
        "detach-on-destroy": "on",
        "key-table": "relayd",
        "status": "on",
        "status-style": BAR_STYLE,
        "status-interval": "2",
        "status-format[0]": f"{_REAP}#[bold] {label}#[nobold,align=right]{LEAVE_HINT} ",
    }
    opening = chain(
        ("new-session", "-d", "-s", name, "cat", "-"),
        *(("set-option", *view, *option) for option in options.items()),
        ("bind-key", "-T", "relayd", LEAVE_KEY, LEAVE),
        ("link-window", "-k", "-s", pane.id, "-t", f"={name}:^"),
        ("select-pane", *window),
    )
    closing: list[tuple[str, ...]] = [("kill-session", *view)]
    if not rule:  # an agent that is left in a small window cannot be read by peek or the gate
        closing += [
            ("resize-window", *window, "-x", width, "-y", height),
            ("set-option", "-wu", *window, "window-size"),
        ]
    for number in (signal.SIGHUP, signal.SIGTERM):  # so that a dropped connection tidies up too
        signal.signal(number, _leave)
    try:
        run([*tmux, *opening])
        code = lend_terminal([*tmux, "attach-session", "-E", *view])
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        with suppress(terminals.PaneError):  # the agent may have ended, and tmux with it
            run([*tmux, *chain(*closing)])
    return code


def _leave(*_: object) -> None:
    raise KeyboardInterrupt


def _saved(team: Team, seat: Seat) -> Dial:
    if dial := ssh_logins(team.node).get(seat.node):
        return dial
    raise NotFound(
        f"{seat.name} lives on {team.node_name(seat.node)}, to which this machine has no SSH link.",
        f"Say how ssh reaches it: relayd attach {seat.name} --ssh USER@HOST",
    )


def _given_login(seat: Seat, ssh: str, relayd: str | None) -> Dial:
    try:
        *options, destination = shlex.split(ssh)
    except ValueError:
        raise BadInput("--ssh is empty or has an open quote.", "Write it like me@server.") from None
    command = options if options and not options[0].startswith("-") else ["ssh", *options]
    return Remote(destination, shlex.join(command), relayd).dial(seat.node)


def _over_ssh(team: Team, seat: Seat, dial: Dial) -> int:
    """By id and key, since the far side may have other names for the team and for itself."""
    assert dial.destination
    there = ["attach", "--here", "--team", team.id.hex(), "--", exact_address(seat.name, seat.node)]
    settings = ssh_options(*_SSH_SETTINGS)
    command = f"{dial.relayd} {shlex.join(there)}"
    code = lend_terminal([*dial.ssh, "-t", *settings, dial.destination, command])
    if code == _SSH_FAILED:
        raise Unreachable(
            f"ssh to {dial.destination} failed or was cut off. That does not end the agent.",
            f"Attach again once this works: {shlex.join([*dial.ssh, dial.destination])}",
        )
    return code
