"""This module sends a test announcement to each destination."""

import msgspec

from relayd.common import notify
from relayd.common.problem import Problem
from relayd.seats.caller import Caller, refuse_agents
from relayd.store.node import Node
from relayd_auth.errors import BadInput, RelaydError


class TrialResult(msgspec.Struct):
    sent: list[str]
    problems: list[Problem]


def send_test(node: Node, caller: Caller) -> TrialResult:
    refuse_agents(node, caller, "send a test announcement")
    places, problems = notify.destinations(notify.settings(node.home))
    if not places and not problems:
        raise BadInput(
            "This node has nowhere to send announcements.",
            f"Set `urls` or `command` under [notify] in {node.home.config}.",
        )
    result = TrialResult([], problems)
    for place in places:
        try:
            place.send("relayd: a test", f"Announcements from {node.name} arrive here.")
        except RelaydError as error:
            result.problems.append(Problem(error.cause, error.next_step))
        else:
            result.sent.append(place.name)
    return result
