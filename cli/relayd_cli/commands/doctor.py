import textwrap

import click

from relayd.home import Home
from relayd.text import counted
from relayd_cli.options import json_option
from relayd_cli.output import result
from relayd_cli.views.status import with_its_fix


@click.command("doctor")
@json_option
def doctor_command(as_json: bool) -> int:
    """Find what is wrong on this machine, and say how to mend it.

    It covers the store, daemon, service, links, seats and each agent's set-up. It only reads, and
    exits with 1 if it finds a fault.
    """
    from relayd.status.checkup import check_node
    from relayd_cli.setup.checkup import check_harnesses

    home = Home.from_environment()
    checks, lines = [*check_node(home), *check_harnesses(home)], []
    for check in checks:
        heading = counted(len(check.faults), "fault") if check.faults else f"ok: {check.summary}"
        details = map(with_its_fix, check.faults)
        lines.append(f"{check.area:10}{heading}")
        lines += [textwrap.indent(text, " " * 10) for text in (*details, *check.notes)]
    ok = not any(check.faults for check in checks)
    result(as_json, {"ok": ok, "checks": checks}, "\n".join(lines))
    return int(not ok)
