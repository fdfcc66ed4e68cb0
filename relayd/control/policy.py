"""The policy by the names that people use: deciding, explaining, adding and removing."""

import hashlib
import shlex

import msgspec

from relayd.control import policy_file
from relayd.links.peers import known_nodes, peer_labels
from relayd.names import pick, the_one
from relayd.node import Node
from relayd.teams.directory import find_team, team_by_id
from relayd.times import rfc3339
from relayd_auth.errors import BadInput, NotFound
from relayd_auth.policy import ANY, Effect, Question, Rule, deciding_rule


class Listed(msgspec.Struct):
    id: str
    effect: Effect
    op: str
    team: str
    sender: str = msgspec.field(name="from")
    target: str
    expires: str | None
    expired: bool


class Decision(msgspec.Struct):
    effect: Effect
    reason: str
    next_step: str = ""
    rule: Listed | None = None
    by_default: bool = False  # no rule matches


def parse_pattern(node: Node, op: str, team: str, sender: str, target: str) -> Question:
    seat, node_name = policy_file.split_sender(sender)
    chosen = None if team == ANY else find_team(node, team)
    if node_name != ANY:
        everyone = known_nodes(node) | {node.me: node.name}
        hint = "`relayd status` lists the nodes."
        node_name = (
            chosen.find_node(node_name) if chosen else pick(everyone, node_name, "node", hint)
        ).hex()
    seat, target = map(policy_file.parse_seat, (seat, target))
    return Question(
        policy_file.parse_op(op), chosen.id.hex() if chosen else ANY, seat, node_name, target
    )


def _names(node: Node, pattern: Question) -> tuple[str, str]:
    team = None if pattern.team == ANY else team_by_id(node, bytes.fromhex(pattern.team))
    where = ANY
    if pattern.node != ANY:
        key = bytes.fromhex(pattern.node)
        where = team.node_name(key) if team else peer_labels(node).get(key, pattern.node[:12])
    return team.name if team else ANY, f"{pattern.seat}@{where}"


def _listed(node: Node, rule: Rule) -> Listed:
    identifier = hashlib.sha256(msgspec.json.encode([rule.effect, rule.pattern])).hexdigest()[:8]
    team, sender = _names(node, rule.pattern)
    expires = None if rule.expires is None else rfc3339(int(rule.expires * 1000))
    expired = rule.has_expired(node.now())
    op, target = rule.pattern.op, rule.pattern.target
    return Listed(identifier, rule.effect, op, team, sender, target, expires, expired)


def list_rules(node: Node) -> list[Listed]:
    return [_listed(node, rule) for rule in policy_file.read_rules(node.home)]


def add_rule(node: Node, effect: Effect, pattern: Question, lasts_s: float | None) -> Listed:
    """Adding the same rule again only sets when it expires."""
    rule = Rule(effect, pattern, None if lasts_s is None else round(node.now() + lasts_s, 3))
    same = [
        r for r in policy_file.read_rules(node.home) if (r.effect, r.pattern) == (effect, pattern)
    ]
    policy_file.change_rules(node.home, same, rule, _names(node, pattern))
    return _listed(node, rule)


def remove_rule(node: Node, prefix: str) -> Listed:
    listed = {rule: _listed(node, rule) for rule in policy_file.read_rules(node.home)}
    ids = {each.id for each in listed.values() if prefix and each.id.startswith(prefix.lower())}
    missing = NotFound(f"There is no rule {prefix!r}.", "`relayd policy list` shows their ids.")
    chosen = the_one(list(ids), "rule", prefix, missing)
    found = [rule for rule in listed if listed[rule].id == chosen]
    policy_file.change_rules(node.home, found)
    return listed[found[0]]


def decide(node: Node, question: Question) -> Decision:
    try:
        rule = deciding_rule(policy_file.read_rules(node.home), question, node.now())
    except BadInput as error:
        return Decision("deny", error.cause, error.next_step)
    if rule is None:
        team, sender = _names(node, question)
        flags = ["--op", question.op, "--team", team, "--from", sender, "--target", question.target]
        return Decision(
            "deny",
            f"No rule lets {sender} {question.op} {question.target}.",
            f"The owner of {node.name} can run there: relayd policy add ask {shlex.join(flags)}",
            by_default=True,
        )
    listed = _listed(node, rule)
    undo = f"The owner of {node.name} can run there: relayd policy remove {listed.id}"
    return Decision(
        rule.effect,
        f"The rule {listed.id} says {rule.effect}.",
        undo * (rule.effect == "deny"),
        listed,
    )
