import difflib
from typing import TYPE_CHECKING

import click

from relayd.home import Home
from relayd.text import counted
from relayd_auth.errors import BadInput, NotFound
from relayd_cli.options import json_option
from relayd_cli.output import remark, result

if TYPE_CHECKING:
    from relayd_cli.setup.planning import Step

_DONE = {"create": "created", "change": "changed", "delete": "deleted", "keep": "kept"}


@click.command("setup")
@click.option("--apply", is_flag=True, help="Make the changes.")
@click.option("--remove", is_flag=True, help="Take back exactly what setup added.")
@click.option(
    "--harness",
    "named",
    multiple=True,
    type=click.Choice(["claude", "codex", "opencode"], case_sensitive=False),
    help="Only this one; may be repeated. By default, each that is found.",
)
@click.option("--diff", is_flag=True, help="Show each line that changes.")
@click.option(
    "--claude-accept-inbound/--no-claude-accept-inbound",
    default=None,
    help="Let any local program message Claude Code, even when it bypasses permissions.",
)
@click.option(
    "--codex-allow-commands/--no-codex-allow-commands",
    default=None,
    help="Let Codex run relayd's mail commands outside its sandbox, unasked.",
)
@click.option(
    "--approve-task-tools/--no-approve-task-tools",
    default=None,
    help="Let agents add, claim and change tasks unasked.",
)
@json_option
def setup_command(
    apply: bool,
    remove: bool,
    named: tuple[str, ...],
    diff: bool,
    as_json: bool,
    **loosening: bool | None,
) -> None:
    """Connect Claude Code, Codex and OpenCode: hooks, MCP and a skill.

    By default this only shows what would change. It pre-approves the mail tools and nothing else.
    """
    from relayd_cli.setup.applying import carry_out
    from relayd_cli.setup.harnesses import TITLES, present
    from relayd_cli.setup.planning import plan_setup

    if apply and remove:
        raise BadInput("--apply and --remove are opposites.", "Give one of them.")
    home, acts = Home.from_environment(), apply or remove
    harnesses = list(dict.fromkeys(named or (TITLES if remove else present())))
    if not harnesses:
        raise NotFound(
            "None of Claude Code, Codex and OpenCode is on PATH or has a configuration folder.",
            "Install one, or name it with --harness.",
        )
    choices = {name.replace("_", "-"): value for name, value in loosening.items()}
    for choice, value in choices.items():
        if value and (harness := choice.partition("-")[0]) in TITLES.keys() - harnesses:
            raise BadInput(f"--{choice} is for {TITLES[harness]}.", f"Add --harness {harness}.")
    plan = plan_setup(home, harnesses, choices, remove=remove)
    if acts:
        carry_out(home, plan)
    shown = [step for step in plan.steps if step.action != "unchanged"]
    lines = []
    for harness in dict.fromkeys(step.harness for step in shown):
        lines.append(TITLES[harness])
        lines += [_describe(step, acts, diff) for step in shown if step.harness == harness]
    files = [
        {"harness": step.harness, "file": str(step.path), "action": step.action, "what": step.what}
        for step in plan.steps
    ]
    summary = _summary(len(plan.changes), apply, remove)
    result(as_json, {"applied": acts, "files": files}, "\n".join([*lines, summary]))
    if not remove and any(step.path.name == "hooks.json" for step in plan.changes):
        remark(
            'At its next start Codex says "Hooks need review". Whether to trust them is your '
            "choice; until you do, it takes no seat by itself."
        )
    if remove:
        for path, written in plan.ledger.files.items():
            if written.harness in harnesses:
                remark(
                    f"{path} is still set up. Run this again with CLAUDE_CONFIG_DIR, CODEX_HOME "
                    "and XDG_CONFIG_HOME as they were."
                )


def _describe(step: "Step", done: bool, diff: bool) -> str:
    what = "you have edited it" if step.edited else ", ".join(step.what)
    line = f"  {_DONE[step.action] if done else step.action:8}{step.path}: {what}"
    old, new = (
        (each or b"").decode(errors="replace").splitlines() for each in (step.old, step.new)
    )
    changed = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:] if diff else []
    return "\n    ".join([line, *changed])


def _summary(changes: int, apply: bool, remove: bool) -> str:
    if not changes:
        return "There is nothing to remove." if remove else "Everything is set up already."
    if remove:
        return "Removed. Agents that are running keep it until they restart."
    if apply:
        return "Set up. Restart running agents; `relayd doctor` checks the rest."
    return f"Nothing was changed. Run this again with --apply to write {counted(changes, 'file')}."
