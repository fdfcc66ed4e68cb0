"""This module runs `doctor` on each other machine, over the user's own SSH."""

from collections.abc import Callable, Iterator
from contextlib import closing

import msgspec

import relayd
from relayd.common.problem import Problem
from relayd.links.logins import host_of, json_of, ssh_dials
from relayd.seats.caller import Caller, refuse_agents
from relayd.status.doctor import CheckResult
from relayd.status.fleet import status
from relayd.status.model import NodeStatus
from relayd.store.node import Node
from relayd.teams.known_nodes import peer_labels
from relayd_auth.errors import RelaydError
from relayd_sync.transport.dials import Dial, teammates

_DOCTOR_TIMEOUT_S = 300  # It reads the whole store.


class NodeCheckup(msgspec.Struct, kw_only=True):
    """This is what `doctor` found on one node."""

    node: str = ""
    version: str | None = None
    ok: bool
    checked: bool = True  # False if `doctor` could not be run there
    checks: list[CheckResult]


def other_members(node: Node) -> dict[bytes, NodeStatus]:
    """Each other node of any team as `status` shows it, named as the `peer` commands name it."""
    labels, current = peer_labels(node), teammates(node) - {node.me}
    shown = {each.key: each for team in status(node).teams for each in team.nodes}
    return {
        key: msgspec.structs.replace(shown[key.hex()], name=labels[key])
        for key in sorted(current & labels.keys(), key=labels.__getitem__)
        if key.hex() in shown
    }


def check_fleet(node: Node, caller: Caller, show: Callable[[str], None]) -> Iterator[NodeCheckup]:
    """An agent is refused at once, and each machine is checked when its turn comes."""
    refuse_agents(node, caller, "log in to other machines")
    dials = ssh_dials(node)
    return (
        _check(node, member, dials.get(key), show) for key, member in other_members(node).items()
    )


def _check(
    node: Node, member: NodeStatus, dial: Dial | None, show: Callable[[str], None]
) -> NodeCheckup:
    if dial is None:
        note = (
            f"Run `relayd doctor` on {member.name}, or `relayd peer add HOST` here to check it "
            "from here. Problems that it reports itself are in `relayd attention`."
        )
        check = CheckResult("ssh", "this node has no SSH link to it", notes=[note])
        found = NodeCheckup(ok=True, checked=False, checks=[check])
    else:
        try:
            with closing(host_of(node, dial, show)) as host:
                found = json_of(host, f"{host.relayd} doctor", NodeCheckup, _DOCTOR_TIMEOUT_S)
        except RelaydError as error:
            check = CheckResult("ssh", faults=[Problem(error.cause, error.next_step)])
            found = NodeCheckup(ok=False, checked=False, checks=[check])
    found.node, found.version = member.name, member.version
    if member.version and member.version != relayd.__version__:
        summary = f"{member.version}, and this node runs {relayd.__version__}"
        found.checks.append(CheckResult("version", summary, notes=["See `relayd peer upgrade`."]))
    return found
