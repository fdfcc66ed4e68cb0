"""The `policy` commands edit and explain who may act on this machine's agents."""

import click

from relayd.access import policy
from relayd.access.policy_file import OPERATIONS
from relayd.common.times import local_time
from relayd_auth.policy import ANY, Effect
from relayd_cli.options import (
    Duration,
    json_option,
    open_node,
    team_option,
    this_caller,
)
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table, print_value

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


def _in_words(rule: policy.ListedRule) -> str:
    until = f", until {local_time(rule.expires)}" if rule.expires else ""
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

    deny beats ask beats allow, and no rule means deny. --op takes a comma list. approve, answer
    and instruct name a person as this machine's owner, and --op '*' grants none of them.
    """
    node = open_node()
    patterns = policy.patterns_for(node, this_caller(team), op, sender, target)
    added = policy.add_rules(node, effect, patterns, expires, this_caller())
    words = "\n".join(f"Added the rule {_in_words(rule)}." for rule in added)
    print_outcome(as_json, added if "," in op else added[0], words)
    for warning in policy.owner_warnings(node, patterns) if effect == "allow" else ():
        print_stderr(f"Warning: {warning}")


@policy_command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the rules."""
    rules = policy.list_rules(open_node())
    if as_json:
        print_json(rules)
    elif rules:
        rows = [
            (
                r.id,
                r.effect,
                r.op,
                r.team,
                r.sender,
                r.target,
                "expired" if r.expired else r.expires and local_time(r.expires),
            )
            for r in rules
        ]
        print_table(["id", "effect", "op", "team", "from", "target", "expires"], rows)
    else:
        print_stderr("There is no rule, so everything is denied; `relayd policy add ask` adds one.")


@policy_command.command("remove")
@click.argument("rule", metavar="ID")
@json_option
def remove(rule: str, as_json: bool) -> None:
    """Remove a rule. A request that waits under it will not run."""
    removed = policy.remove_rule(open_node(), rule, this_caller())
    print_outcome(as_json, removed, f"Removed the rule {_in_words(removed)}.")


@policy_command.command("explain")
@_op_option
@_from_option
@_target_option
@team_option
@json_option
def explain(op: str, sender: str, target: str, team: str | None, as_json: bool) -> None:
    """Say what the rules would decide, and why. With no --target, for a seat that none names."""
    node = open_node()
    decision = policy.explain(node, policy.pattern_for(node, this_caller(team), op, sender, target))
    why = f"By the rule {_in_words(decision.rule)}." if decision.rule else decision.reason
    print_value(as_json, decision, f"{decision.effect}: {why}\n{decision.next_step}".strip())
