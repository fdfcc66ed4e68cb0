import click

from relayd.control import policy
from relayd.control.actions import OPERATIONS
from relayd.node import Node
from relayd.seats.caller import refuse_agents, team_of
from relayd_auth.errors import BadInput
from relayd_auth.policy import ANY, Effect, Question
from relayd_cli.options import (
    Duration,
    json_option,
    open_node,
    team_option,
    this_caller,
)
from relayd_cli.output import remark, result, say_json, table

_op_option = click.option(
    "--op", required=True, metavar="OP", help=f"One of {', '.join(OPERATIONS)}."
)
_from_option = click.option(
    "--from", "sender", required=True, metavar="SEAT@NODE", help="Who asks."
)
_target_option = click.option(
    "--target", default=ANY, metavar="SEAT", help="A seat here. [default: *]"
)


@click.group("policy")
def policy_command() -> None:
    """Say who may peek, poke, spawn and stop on this machine."""


def _pattern(node: Node, op: str, team: str | None, sender: str, target: str) -> Question:
    return policy.parse_pattern(
        node, op, team or team_of(node, this_caller()).id.hex(), sender, target
    )


def _in_words(rule: policy.Listed) -> str:
    until = f", until {rule.expires}" if rule.expires else ""
    whom = f"from {rule.sender} on {rule.target} in {rule.team}"
    return f"{rule.id}: {rule.effect} {rule.op} {whom}{until}"


@policy_command.command("add")
@click.argument("effect", type=click.Choice(["allow", "ask", "deny"], case_sensitive=False))
@_op_option
@_from_option
@_target_option
@click.option("--expires", type=Duration(), metavar="TIME", help="Such as 8h. By default, never.")
@team_option
@json_option
def add(
    effect: Effect,
    op: str,
    sender: str,
    target: str,
    expires: float | None,
    team: str | None,
    as_json: bool,
) -> None:
    """Add a rule, which counts at once. * matches any part.

    deny beats ask beats allow, and no rule means deny.
    """
    node = open_node()
    refuse_agents(node, this_caller(), "change the policy")
    added = policy.add_rule(node, effect, _pattern(node, op, team, sender, target), expires)
    result(as_json, added, f"Added the rule {_in_words(added)}.")


@policy_command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the rules."""
    rules = policy.list_rules(open_node())
    if as_json:
        say_json(rules)
    elif rules:
        rows = [
            (
                r.id,
                r.effect,
                r.op,
                r.team,
                r.sender,
                r.target,
                "expired" if r.expired else r.expires,
            )
            for r in rules
        ]
        table(["id", "effect", "op", "team", "from", "target", "expires"], rows)
    else:
        remark("There is no rule, so everything is denied; `relayd policy add ask` adds one.")


@policy_command.command("remove")
@click.argument("rule", metavar="ID")
@json_option
def remove(rule: str, as_json: bool) -> None:
    """Remove a rule. A request that waits under it will not run."""
    node = open_node()
    refuse_agents(node, this_caller(), "change the policy")
    removed = policy.remove_rule(node, rule)
    result(as_json, removed, f"Removed the rule {_in_words(removed)}.")


@policy_command.command("explain")
@_op_option
@_from_option
@_target_option
@team_option
@json_option
def explain(op: str, sender: str, target: str, team: str | None, as_json: bool) -> None:
    """Say what the rules would decide, and why. With no --target, for a seat that none names."""
    node = open_node()
    question = _pattern(node, op, team, sender, target)
    if ANY in (question.op, question.team, question.seat, question.node):
        raise BadInput("Only a rule may have *.", "Name one operation, team and sender.")
    decision = policy.decide(node, question)
    why = f"By the rule {_in_words(decision.rule)}." if decision.rule else decision.reason
    result(as_json, decision, f"{decision.effect}: {why}\n{decision.next_step}".strip())
