"""This module reads a node's list over the user's own SSH, which needs no rule and no upgrade."""

import shlex
from collections.abc import Callable
from contextlib import closing
from typing import Any

from relayd.control.listings import ListingOrder, decode_rows
from relayd.links.remote import RemoteHost
from relayd.links.ssh_session import REPLY_MARKER
from relayd.seats.caller import Caller, is_agent
from relayd.seats.directory import Seats
from relayd.seats.history import latest_since
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_sync.transport.dials import Dial, saved_dials
from relayd_sync.transport.login_limit import LoginLimiter


def ssh_dial(node: Node, caller: Caller, peer: bytes) -> Dial | None:
    """Return the link that `peer add` made to that node. An agent may not use its login."""
    usable = (each for each in saved_dials(node) if each.peer == peer and each.destination)
    return None if is_agent(node, caller) else next(usable, None)


def rows_over_ssh(
    node: Node, dial: Dial, order: ListingOrder, show: Callable[[str], None]
) -> list[Any]:
    assert dial.destination
    listing = order.listing
    words = {
        "agents": ["agents"],
        "history": ["seat", "history", "--limit", "0", "--team", order.team.hex()],
        "worktrees": ["worktree", "list"],
    }[listing.kind]
    command = f"{dial.relayd} {shlex.join(words)} --json"
    script = f"printf '\\n{REPLY_MARKER}'; {{ {command}; }} </dev/null | tr -d '\\n'; echo"
    logins = LoginLimiter(node)
    with closing(RemoteHost(dial.destination, shlex.join(dial.ssh), None, logins, show)) as host:
        rows = decode_rows(order, host.ask("sh -s", script.encode()))
    if listing.kind != "history":
        return rows
    if listing.seat:
        later = Seats(team_by_id(node, order.team)).later_names(listing.seat, dial.peer)
        rows = [row for row in rows if row.seat in (listing.seat, *later)]
    return latest_since(rows, listing.limit, listing.since_ms)
