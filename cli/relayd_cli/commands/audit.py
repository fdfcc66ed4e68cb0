from typing import Any

import click

from relayd.control import audit
from relayd.text import one_line
from relayd_auth.errors import RelaydError
from relayd_cli.options import Duration, json_option, limit_option, open_node
from relayd_cli.output import remark, result, say_json, table


@click.command("audit")
@click.option("--op", metavar="OP", help="Only this operation.")
@click.option(
    "--from", "sender", metavar="SEAT@NODE", help="Only this sender; either part will do."
)
@click.option("--target", metavar="SEAT", help="Only this seat.")
@click.option("--team", metavar="TEAM", help="Only this team.")
@click.option(
    "--decision", type=click.Choice(audit.VERDICTS, case_sensitive=False), help="Only this."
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
        if faults := audit.faults(node):
            raise RelaydError(
                f"The audit log is not intact. {' '.join(faults[:20])}",
                "Compare it with a backup or an export. Restoring a backup also loses entries.",
            )
        count = node.db.value("SELECT count(*) FROM audit")
        result(
            as_json,
            {"intact": True, "entries": count},
            f"The audit log is intact, up to entry {count:,}.",
        )
    elif export:
        for link in audit.links(node):
            signed = {
                "digest": link.digest.hex(),
                "signature": link.signature.hex(),
                "key": node.me.hex(),
            }
            say_json({"number": link.number, "entry": link.text, **signed})
    elif as_json:
        say_json(audit.find(node, audit.Filter(**wanted)))
    elif found := audit.find(node, audit.Filter(**wanted)):
        rows = [
            (
                e.at[:19] + "Z",
                e.op,
                e.sender,
                e.target,
                e.decision,
                e.outcome,
                one_line(e.text)[:60],
                e.reason,
            )
            for e in found
        ]
        table(["at", "op", "from", "target", "decision", "outcome", "text", "reason"], rows)
    else:
        remark("No request matches.")
