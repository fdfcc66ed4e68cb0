"""This module decides whose mail this machine's agents are shown as their user's words."""

from relayd.access.policy import person_holds
from relayd.access.policy_file import read_rules
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd_auth.errors import BadInput
from relayd_auth.policy import ANY


def has_instruct_rule(node: Node) -> bool:
    try:
        return any(rule.pattern.op == "instruct" for rule in read_rules(node.home))
    except BadInput:
        return False


def speaks_as_user(team: Team, sender: str, author: bytes, reader: str | None) -> bool:
    """By the rules as they are now. If the reader is not known, it must be so for every seat."""
    node = team.node
    try:
        readers = {reader} if reader else {ANY, *(r.pattern.target for r in read_rules(node.home))}
    except BadInput:
        return False
    return all(person_holds(node, "instruct", team.id, sender, author, each) for each in readers)
