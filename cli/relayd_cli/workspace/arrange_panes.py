"""This module runs an `attach` for each agent, in a tmux server that ends with the view.

It is not the agents' server, which only the daemon may start, and no agent's own pane is moved.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress

from relayd.control.attach import team_to_attach_in, verified_pane
from relayd.control.authorize import agent_seat
from relayd.daemon.process import relayd_command
from relayd.seats.caller import Caller
from relayd.seats.directory import Seat, Seats, exact_address
from relayd.status.fleet import status
from relayd.status.model import SeatStatus
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd.terminals import PaneError
from relayd.terminals.base import run
from relayd.terminals.tmux_server import join_commands, socket_of
from relayd_auth.errors import NotFound, RelaydError, TooLarge
from relayd_cli.workspace.attach_pane import is_in_current_window
from relayd_cli.workspace.foreground import BAR_STYLE, DETACH_COMMAND, DETACH_KEY, run_in_foreground

MAX_PANES = 9
_MIN_PANE_WIDTH = 39
_OPTIONS = {
    "prefix": "None",  # it goes to the agent's own tmux
    "mouse": "on",
    "escape-time": "10",
    "default-terminal": "screen-256color",  # which every far machine knows
    "pane-active-border-style": "fg=colour39",
    "status-style": BAR_STYLE,
    "status-format[0]": " Ctrl-] next pane   Alt-z zoom",
}
_KEYS = {DETACH_KEY: DETACH_COMMAND, "C-]": "select-pane -t :.+", "M-z": "resize-pane -Z"}


def has_agent(seat: SeatStatus) -> bool:
    """As far as this node knows."""
    return seat.reachable and (seat.last_state or seat.state) in ("here", "broken")


def arrange(node: Node, caller: Caller, addresses: Sequence[str]) -> int:
    team = team_to_attach_in(node, caller, addresses)
    seats, size = _chosen(team, addresses), shutil.get_terminal_size()
    socket = f"{socket_of(team.node.home)}-view-{os.getpid()}"
    tmux = ["tmux", "-u", "-f", os.devnull, "-S", socket]
    attach = relayd_command("attach", "--hold", "--team", team.id.hex(), "--")
    first, *rest = ((*attach, exact_address(seat.name, seat.node)) for seat in seats)
    commands: list[tuple[str, ...]] = [
        *(("set-option", "-g", *option) for option in _OPTIONS.items()),
        *(("bind-key", "-n", *key) for key in _KEYS.items()),
        ("new-session", "-d", "-x", str(size.columns), "-y", str(size.lines), *first),
    ]
    for command in rest:
        commands += [("split-window", *command), ("select-layout", "tiled")]
    if len(seats) <= 3 and size.columns // len(seats) >= _MIN_PANE_WIDTH:
        commands.append(("select-layout", "even-horizontal"))
    try:
        run([*tmux, *join_commands(*commands, ("select-pane", "-t", ":.0"))])
        # The server ends with this client, however that ends.
        ending = ("set-option", "-g", "exit-unattached", "on")
        return run_in_foreground([*tmux, *join_commands(("attach-session",), ending)])
    finally:
        with suppress(PaneError):
            run([*tmux, "kill-server"])
        with suppress(FileNotFoundError):
            os.unlink(socket)


def _chosen(team: Team, addresses: Sequence[str]) -> list[Seat]:
    known = Seats(team)
    if addresses:
        seats = list(dict.fromkeys(agent_seat(known, each) for each in addresses))
    else:
        running = filter(has_agent, status(team.node, team.id.hex()).teams[0].seats)
        seats = [agent_seat(known, each.name) for each in running]
    seats = [seat for seat in seats if _needs_a_pane(team, seat, named=bool(addresses))]
    if not seats:
        raise NotFound(
            f"No agent of {team.name} runs in tmux, outside this window.",
            "`relayd spawn` starts one.",
        )
    if len(seats) > MAX_PANES:
        raise TooLarge(
            f"That is {len(seats)} agents, and at most {MAX_PANES} fit.",
            "Name some: relayd arrange SEAT SEAT",
        )
    return seats


def _needs_a_pane(team: Team, seat: Seat, *, named: bool) -> bool:
    try:
        return seat.node != team.node.me or not is_in_current_window(verified_pane(team, seat))
    except RelaydError:
        if named:
            raise
        return False
