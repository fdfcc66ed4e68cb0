"""This module gets the list of any node for `agents`, `seat history` and `worktree list`."""

from typing import Any

import msgspec

from relayd.control import listings
from relayd.control.actions import ListKind
from relayd_auth.errors import BadInput, Refused, RelaydError
from relayd_cli.daemon_calls import call_daemon
from relayd_cli.options import open_node, this_caller
from relayd_cli.output import print_stderr


def node_rows(kind: ListKind, where: str | None, team: str | None, **filters: Any) -> list[Any]:
    node, caller, query = open_node(), this_caller(team), listings.ListingQuery(**filters)
    order = listings.order_for(node, caller, kind, where, query)
    if order.node == node.me:
        return listings.own_rows(node, order.team, order.listing)
    asked = {"kind": kind, "node": where, "team": order.team.hex(), "seat": caller.seat}
    try:
        rows = call_daemon("listing", asked | {"query": msgspec.to_builtins(query)}, list[Any])
    except (Refused, BadInput) as refusal:  # It has no rule for this caller, or is of release 0.1.
        from relayd.control.ssh_listings import rows_over_ssh, ssh_dial

        if (dial := ssh_dial(node, caller, order.node)) is None:
            raise
        try:
            return rows_over_ssh(node, dial, order, print_stderr)
        except RelaydError as error:
            cause = f"{refusal.cause} Your own SSH did not help. {error.cause}"
            raise type(refusal)(cause, refusal.next_step) from None
    typed: list[Any] = msgspec.convert(rows, listings.ROW_TYPES[kind])
    return typed
