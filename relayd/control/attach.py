"""These functions decide who may attach to an agent's terminal, and find where it is."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import closing

from relayd import terminals
from relayd.common.pane import Pane
from relayd.links.remote import RemoteHost
from relayd.seats import bindings
from relayd.seats.caller import Caller, caller_for_seats, require_person, team_of
from relayd.seats.directory import Seat
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd_auth.errors import BadInput, NotFound, Refused
from relayd_sync.transport.dials import Dial, saved_dials
from relayd_sync.transport.login_limit import LoginLimiter


def team_to_attach_in(node: Node, caller: Caller, addresses: Sequence[str]) -> Team:
    """Only a person may attach, since no policy or audit log covers what is typed there."""
    team = team_of(node, caller_for_seats(node, caller, addresses))
    require_person(node, caller, "attach to an agent's terminal")
    return team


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


def ssh_logins(node: Node) -> dict[bytes, Dial]:
    """The machines that `peer add` has reached from here."""
    return {dial.peer: dial for dial in saved_dials(node) if dial.destination}


def saved_login(team: Team, seat: Seat) -> Dial:
    if dial := ssh_logins(team.node).get(seat.node):
        return dial
    raise NotFound(
        f"{seat.name} lives on {team.node_name(seat.node)}, to which this machine has no SSH link.",
        f"Say how ssh reaches it: relayd attach {seat.name} --ssh USER@HOST",
    )


def given_login(
    node: Node, seat: Seat, ssh: str, relayd: str | None, report: Callable[[str], None]
) -> Dial:
    """Reach the seat's machine by the ssh arguments that the user gave."""
    try:
        *options, destination = shlex.split(ssh)
    except ValueError:
        raise BadInput("--ssh is empty or has an open quote.", "Write it like me@server.") from None
    command = options if options and not options[0].startswith("-") else ["ssh", *options]
    with closing(
        RemoteHost(destination, shlex.join(command), relayd, LoginLimiter(node), report)
    ) as remote:
        return remote.dial(seat.node)
