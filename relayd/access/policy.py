"""This module applies, explains and edits the policy, by the names that people use."""

import hashlib
import shlex

import msgspec

from relayd.access import policy_file, renamed_seats
from relayd.common.names import require_unique
from relayd.common.text import join_words
from relayd.common.times import rfc3339
from relayd.seats.caller import SCRIPT, Caller, refuse_agents, team_of
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd.teams.directory import all_teams, find_team, team_by_id
from relayd.teams.known_nodes import known_nodes, peer_labels, resolve_node
from relayd_auth.errors import BadInput, NotFound
from relayd_auth.policy import (
    ANY,
    OWNER_OPERATIONS,
    AccessRequest,
    Effect,
    PolicyRule,
    deciding_rule,
)


class ListedRule(msgspec.Struct):
    id: str
    effect: Effect
    op: str
    team: str
    sender: str = msgspec.field(name="from")
    target: str
    expires: str | None
    expired: bool


class PolicyDecision(msgspec.Struct):
    effect: Effect
    reason: str
    next_step: str = ""
    rule: ListedRule | None = None
    by_default: bool = False  # no rule matches


def parse_pattern(node: Node, op: str, team: str, sender: str, target: str) -> AccessRequest:
    seat, node_name = policy_file.split_sender(sender)
    chosen = None if team == ANY else find_team(node, team)
    if node_name != ANY:
        everyone = known_nodes(node) | {node.me: node.name}
        node_name = (
            chosen.find_node(node_name)
            if chosen
            else resolve_node(node, everyone, node_name, "node")
        ).hex()
    seat, target = map(policy_file.parse_seat, (seat, target))
    return AccessRequest(
        policy_file.parse_op(op), chosen.id.hex() if chosen else ANY, seat, node_name, target
    )


def pattern_for(node: Node, caller: Caller, op: str, sender: str, target: str) -> AccessRequest:
    """The team is the one that the caller names, which may be *, or else its usual one."""
    return parse_pattern(node, op, caller.team or team_of(node, caller).id.hex(), sender, target)


def patterns_for(
    node: Node, caller: Caller, ops: str, sender: str, target: str
) -> list[AccessRequest]:
    """Return one for each operation of a comma list."""
    each = (pattern_for(node, caller, op, sender, target) for op in ops.split(","))
    return list(dict.fromkeys(each))


def _names(node: Node, pattern: AccessRequest) -> tuple[str, str]:
    team = None if pattern.team == ANY else team_by_id(node, bytes.fromhex(pattern.team))
    where = ANY
    if pattern.node != ANY:
        key = bytes.fromhex(pattern.node)
        where = team.node_name(key) if team else peer_labels(node).get(key, pattern.node[:12])
    return team.name if team else ANY, f"{pattern.seat}@{where}"


def _listed(node: Node, rule: PolicyRule) -> ListedRule:
    identifier = hashlib.sha256(msgspec.json.encode([rule.effect, rule.pattern])).hexdigest()[:8]
    shown = renamed_seats.with_current_names(node, rule.pattern)
    team, sender = _names(node, shown)
    expires = None if rule.expires is None else rfc3339(int(rule.expires * 1000))
    expired = rule.has_expired(node.now())
    op, target = shown.op, shown.target
    return ListedRule(identifier, rule.effect, op, team, sender, target, expires, expired)


def list_rules(node: Node) -> list[ListedRule]:
    return [_listed(node, rule) for rule in policy_file.read_rules(node.home)]


def add_rules(
    node: Node, effect: Effect, patterns: list[AccessRequest], lasts_s: float | None, caller: Caller
) -> list[ListedRule]:
    for op in (pattern.op for pattern in patterns):
        if effect == "ask" and op in OWNER_OPERATIONS:
            raise BadInput(f"Nobody can be asked about {op}.", "Use allow or deny.")
    return [add_rule(node, effect, pattern, lasts_s, caller) for pattern in patterns]


def owner_warnings(node: Node, patterns: list[AccessRequest]) -> list[str]:
    """A wrong name would otherwise be found out only when an answer is refused."""
    pattern = next((each for each in patterns if each.op in OWNER_OPERATIONS), None)
    if pattern is None:
        return []
    sender = _names(node, pattern)[1]
    if pattern.node == ANY:
        return [f"{sender} matches on every node, also on those that join later."]
    people = {
        seat.name.removesuffix(PERSON_SUFFIX)
        for team in all_teams(node)
        if pattern.team in (ANY, team.id.hex())
        for seat in Seats(team).open_where("node = ?2", bytes.fromhex(pattern.node))
        if seat.is_person
    }
    if pattern.seat in (ANY, *people):
        return []
    known = f" Known there: {join_words(sorted(people))}." if people else ""
    return [
        f"No person {sender} is known yet. The rule needs a login name, not an agent's seat."
        f"{known} Agents can write to a person who has run `relayd inbox` there once."
    ]


def add_rule(
    node: Node,
    effect: Effect,
    pattern: AccessRequest,
    lasts_s: float | None,
    caller: Caller = SCRIPT,
) -> ListedRule:
    """Adding the same rule again only sets when it expires."""
    refuse_agents(node, caller, "change the policy")
    if effect != "deny":  # which holds under any name
        pattern = renamed_seats.with_first_names(node, pattern)
    rule = PolicyRule(effect, pattern, None if lasts_s is None else round(node.now() + lasts_s, 3))
    same = [
        r for r in policy_file.read_rules(node.home) if (r.effect, r.pattern) == (effect, pattern)
    ]
    policy_file.change_rules(node.home, same, rule, _names(node, pattern))
    return _listed(node, rule)


def remove_rule(node: Node, prefix: str, caller: Caller = SCRIPT) -> ListedRule:
    refuse_agents(node, caller, "change the policy")
    listed = {rule: _listed(node, rule) for rule in policy_file.read_rules(node.home)}
    ids = {each.id for each in listed.values() if prefix and each.id.startswith(prefix.lower())}
    missing = NotFound(f"There is no rule {prefix!r}.", "`relayd policy list` shows their ids.")
    chosen = require_unique(list(ids), "rule", prefix, missing)
    found = [rule for rule in listed if listed[rule].id == chosen]
    policy_file.change_rules(node.home, found)
    return listed[found[0]]


def explain(node: Node, question: AccessRequest) -> PolicyDecision:
    """Say what the rules would decide. A target of * stands for a seat that no rule names."""
    if ANY in (question.op, question.team, question.seat, question.node):
        raise BadInput("Only a rule may have *.", "Name one operation, team and sender.")
    return decide(node, renamed_seats.with_first_names(node, question))


def person_holds(node: Node, op: str, team: bytes, seat: str, origin: bytes, target: str) -> bool:
    """Whether a person of that node has one of an owner's rights over a seat here."""
    return decide_for_person(node, op, team, seat, origin, target).effect == "allow"


def decide_for_person(
    node: Node, op: str, team: bytes, seat: str, origin: bytes, target: str
) -> PolicyDecision:
    """`seat` is as the log names it, so an agent's seat cannot pass for a person of that name."""
    if not seat.endswith(PERSON_SUFFIX):
        return PolicyDecision("deny", f"Only a person may {op}.")
    if not {origin, node.me} <= set(team_by_id(node, team).members):
        return PolicyDecision("deny", "The two nodes are no longer in that team together.")
    person = seat.removesuffix(PERSON_SUFFIX)
    decision = decide(node, AccessRequest(op, team.hex(), person, origin.hex(), target))
    return (
        msgspec.structs.replace(decision, effect="deny") if decision.effect == "ask" else decision
    )


def _deciding_rule(node: Node, question: AccessRequest) -> PolicyRule | None:
    """A rule for a name that a seat took later can only take rights from it."""
    rules = policy_file.read_rules(node.home)
    rule = deciding_rule(rules, question, node.now())
    for renamed in renamed_seats.under_later_names(node, question) if rule else ():
        other = deciding_rule(rules, renamed, node.now())
        if rule and other and rule.effect != "deny" and other.effect != "allow":
            rule = other
    return rule


def decide(node: Node, question: AccessRequest) -> PolicyDecision:
    try:
        rule = _deciding_rule(node, question)
    except BadInput as error:
        return PolicyDecision("deny", error.cause, error.next_step)
    if rule is None:
        question = renamed_seats.with_current_names(node, question)
        team, sender = _names(node, question)
        flags = ["--op", question.op, "--team", team, "--from", sender, "--target", question.target]
        add = "add allow" if question.op in OWNER_OPERATIONS else "add ask"
        return PolicyDecision(
            "deny",
            f"No rule lets {sender} {question.op} {question.target}.",
            f"The owner of {node.name} can run there: relayd policy {add} {shlex.join(flags)}",
            by_default=True,
        )
    listed = _listed(node, rule)
    undo = f"The owner of {node.name} can run there: relayd policy remove {listed.id}"
    return PolicyDecision(
        rule.effect,
        f"The rule {listed.id} says {rule.effect}.",
        undo * (rule.effect == "deny"),
        listed,
    )
