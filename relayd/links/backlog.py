"""This module counts the events that have yet to cross this node's links."""

from relayd.store.node import Node
from relayd_sync.links.report import read_report
from relayd_sync.storage.clock import events_beyond


def backlog_size(node: Node) -> int:
    """By the neighbours' last clocks: the most that any has for us, and that any lacks."""
    total = 0
    for team, contacts in read_report(node.home.link_report).contacts.items():
        ours = node.clock(team).heights()
        clocks = [c.heights for c in contacts.values() if c.reachable and c.heights is not None]
        total += max((events_beyond(theirs, ours) for theirs in clocks), default=0)
        total += max((events_beyond(ours, theirs) for theirs in clocks), default=0)
    return total
