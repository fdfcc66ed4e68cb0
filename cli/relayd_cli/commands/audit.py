"""The `audit` command shows this machine's audit log."""

from typing import Any

import click

from relayd.common.text import one_line
from relayd.common.times import local_time
from relayd.control import audit
from relayd_cli.options import Duration, json_option, limit_option, open_node
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table


@click.command("audit")
@click.option("--op", metavar="OP", help="Only this operation.")
@click.option(
    "--from", "sender", metavar="SEAT@NODE", help="Only this sender; either part will do."
)
@click.option("--target", metavar="SEAT", help="Only this seat.")
@click.option("--team", metavar="TEAM", help="Only this team.")
@click.option(
    "--decision", type=click.Choice(audit.DECISIONS, case_sensitive=False), help="Only this."
)
@click.option("--since", "since_s", type=Duration(), metavar="TIME", help="Only the last 2h or 7d.")
@click.option("--entries", is_flag=True, help="Every step, and not only each request's last.")
@limit_option(100)
@click.option("--export", is_flag=True, help="Print the whole chain, signed, as JSON Lines.")
@click.option("--verify", is_flag=True, help="Exit with 1 if an entry is altered or missing.")
@json_option
def audit_command(export: bool, verify: bool, as_json: bool, **wanted: Any) -> None:
    """Show the control requests that this machine has had."""
    node = open_node()
    if verify:
        count = audit.verify(node)
        print_outcome(
            as_json,
            {"intact": True, "entries": count},
            f"The audit log is intact, up to entry {count:,}.",
        )
    elif export:
        for entry in audit.export(node):
            print_json(entry)
    elif as_json:
        print_json(audit.find(node, audit.AuditFilter(**wanted)))
    elif found := audit.find(node, audit.AuditFilter(**wanted)):
        rows = [
            (
                local_time(e.at),
                e.op,
                e.sender,
                e.target,
                f"{e.decision} by {e.answered_by}" if e.answered_by else e.decision,
                e.outcome,
                one_line(e.text)[:60],
                e.reason,
            )
            for e in found
        ]
        print_table(["at", "op", "from", "target", "decision", "outcome", "text", "reason"], rows)
    else:
        print_stderr("No request matches.")
