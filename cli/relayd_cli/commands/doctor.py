"""The `doctor` command checks the node and the agents' set-up."""

import textwrap
from typing import TYPE_CHECKING

import click

from relayd.common.home import Home
from relayd.common.text import pluralize
from relayd_cli.options import json_option, open_node, this_caller
from relayd_cli.output import print_json, print_line, print_outcome, print_stderr
from relayd_cli.views.status import format_problem

if TYPE_CHECKING:
    from relayd.status.doctor import CheckResult


@click.command("doctor")
@click.option("--fleet", is_flag=True, help="Check the other machines too, over your own SSH.")
@json_option
def doctor_command(fleet: bool, as_json: bool) -> int:
    """Find what is wrong on this machine, and say how to fix it.

    It covers the store, daemon, service, links, seats and each agent's set-up. It only reads, and
    exits with 1 if it finds a fault.
    """
    from relayd.status.setup_checks import check_machine

    checks = check_machine(Home.from_environment())
    ok = not any(check.faults for check in checks)
    # Opening a store that is missing, old or damaged would change it, or fail.
    if fleet and not any(check.area == "store" and check.faults for check in checks):
        return int(not _check_fleet(checks, ok, as_json))
    print_outcome(as_json, {"ok": ok, "checks": checks}, _describe(checks))
    if fleet:
        print_stderr("The other machines were not checked. Fix this one's store first.")
    return int(not ok)


def _check_fleet(checks: "list[CheckResult]", ok: bool, as_json: bool) -> bool:
    from relayd.status.fleet_doctor import check_fleet

    node, nodes = open_node(), []
    others = check_fleet(node, this_caller(), print_stderr)
    if not as_json:
        print_line(f"{node.name} (this node)\n{textwrap.indent(_describe(checks), '  ')}")
    for found in others:
        nodes.append(found)
        if not as_json:
            heading = found.node if found.checked else f"{found.node} (not checked)"
            print_line(f"\n{heading}\n{textwrap.indent(_describe(found.checks), '  ')}")
    ok = ok and all(found.ok for found in nodes)
    if as_json:
        print_json({"ok": ok, "checks": checks, "nodes": nodes})
    return ok


def _describe(checks: "list[CheckResult]") -> str:
    lines = []
    for check in checks:
        heading = pluralize(len(check.faults), "fault") if check.faults else f"ok: {check.summary}"
        details = map(format_problem, check.faults)
        lines.append(f"{check.area:10}{heading}")
        lines += [textwrap.indent(text, " " * 10) for text in (*details, *check.notes)]
    return "\n".join(lines)
