"""This module says what is known of the agent that started an MCP server, before any call."""

from relayd.harness_api.harness import Harness
from relayd.harness_api.processes import own_ancestors
from relayd.harness_api.registry import find_harness
from relayd.seats.caller import Caller, binding_of
from relayd.seats.recognition import agents_in
from relayd.store.node import Node
from relayd.teams.directory import enclosing_project


def harness_above(node: Node, pipe: Caller) -> Harness | None:
    nearest = agents_in(node.home, own_ancestors(pipe.pid))[:1]
    return find_harness(nearest[0][0]) if nearest else None


def has_seat(node: Node, pipe: Caller) -> bool:
    held = binding_of(node, pipe)
    return bool(pipe.inherited[1] or (held and held.ended != "released"))


def may_get_seat(node: Node, pipe: Caller) -> bool:
    """Some harnesses list their tools before the hook that seats the agent has run."""
    return bool(pipe.inherited[0] or (pipe.cwd and enclosing_project(node, pipe.cwd)))
