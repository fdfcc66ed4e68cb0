"""This module puts an agent's pane on this terminal, from this machine or over the user's SSH."""

import os
import shlex
import signal
from contextlib import suppress

from relayd import terminals
from relayd.common.pane import Pane
from relayd.control.attach import given_login, saved_login, team_to_attach_in, verified_pane
from relayd.control.authorize import agent_seat
from relayd.seats.caller import Caller
from relayd.seats.directory import Seat, Seats, exact_address
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd.terminals.base import run
from relayd.terminals.tmux import Tmux, client_argv
from relayd.terminals.tmux_server import join_commands
from relayd_auth.errors import NotFound, Unreachable
from relayd_cli.output import print_stderr
from relayd_cli.workspace.foreground import (
    BAR_STYLE,
    DETACH_COMMAND,
    DETACH_HINT,
    DETACH_KEY,
    run_in_foreground,
)
from relayd_sync.transport.dials import Dial
from relayd_sync.transport.login_limit import LoginLimiter
from relayd_sync.transport.openssh import plan_login, ssh_options

_SSH_FAILED = 255
_SSH_SETTINGS = ("RemoteCommand=none", "ClearAllForwardings=yes", "ServerAliveInterval=15")
# Any child's end makes tmux find an agent's that it missed, with no daemon to call `have_reaped`.
_REAP = "#(true)"


def attach(
    node: Node, caller: Caller, address: str, ssh: str | None, relayd: str | None, *, here: bool
) -> int:
    team = team_to_attach_in(node, caller, [address])
    seat = agent_seat(Seats(team), address)
    if seat.node == team.node.me:
        return _attach_locally(
            verified_pane(team, seat), f"{seat.name}@{team.node_name(seat.node)}"
        )
    if here:
        raise NotFound(
            f"That login leads to {team.node.name}, and {seat.name} lives on "
            f"{team.node_name(seat.node)}.",
            "Give that machine's destination with --ssh.",
        )
    dial = given_login(node, seat, ssh, relayd, print_stderr) if ssh else saved_login(team, seat)
    return _over_ssh(team, seat, dial)


def is_in_current_window(pane: Pane) -> bool:
    """Whether it is in this terminal's own tmux window, which would show itself without end."""
    socket, ours = Tmux().pane_from_environment(os.environ)
    neighbours = ("list-panes", "-t", pane.id, "-F", "#{pane_id}")
    return socket == pane.socket and ours in run([*_client(pane), *neighbours]).split()


def _client(pane: Pane) -> list[str]:
    return [*client_argv(pane), "-N"]  # it never starts a server


def _attach_locally(pane: Pane, label: str) -> int:
    """Its window is linked into a session of our own, so its session keeps its keys and place."""
    tmux, name = _client(pane), f"relayd-view-{os.urandom(3).hex()}"
    view, window = ("-t", f"={name}:"), ("-t", pane.id)
    if is_in_current_window(pane):
        run([*tmux, "select-pane", *window])
        print_stderr(f"{label} is in this window, and its pane is now the active one.")
        return 0
    size = ("display-message", "-p", *window, "#{window_width} #{window_height}")
    own_rule = ("show-options", "-wqv", *window, "window-size")
    width, height, *rule = run([*tmux, *join_commands(size, own_rule)]).split()
    options = {
        "destroy-unattached": "off",
        "detach-on-destroy": "on",
        "key-table": "relayd",
        "status": "on",
        "status-style": BAR_STYLE,
        "status-interval": "2",
        "status-format[0]": f"{_REAP}#[bold] {label}#[nobold,align=right]{DETACH_HINT} ",
    }
    opening = join_commands(
        ("new-session", "-d", "-s", name, "cat", "-"),
        *(("set-option", *view, *option) for option in options.items()),
        ("bind-key", "-T", "relayd", DETACH_KEY, DETACH_COMMAND),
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
        signal.signal(number, _interrupt)
    try:
        run([*tmux, *opening])
        code = run_in_foreground([*tmux, "attach-session", "-E", *view])
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        with suppress(terminals.PaneError):  # the agent may have ended, and tmux with it
            run([*tmux, *join_commands(*closing)])
    return code


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt


def _over_ssh(team: Team, seat: Seat, dial: Dial) -> int:
    """By id and key, since the far side may have other names for the team and for itself."""
    assert dial.destination
    there = ["attach", "--here", "--team", team.id.hex(), "--", exact_address(seat.name, seat.node)]
    settings = ssh_options(*_SSH_SETTINGS)
    command = f"{dial.relayd} {shlex.join(there)}"
    argv = [*dial.ssh, "-t", *settings, dial.destination, command]
    LoginLimiter(team.node).wait(plan_login(argv, dial.destination).hosts)
    code = run_in_foreground(argv)
    if code == _SSH_FAILED:
        raise Unreachable(
            f"ssh to {dial.destination} failed or was cut off. That does not end the agent.",
            f"Attach again once this works: {shlex.join([*dial.ssh, dial.destination])}",
        )
    return code
