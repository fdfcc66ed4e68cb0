"""This module holds the `setup` command, which shows, applies or removes the set-up."""

import difflib
from collections.abc import Callable

import click

from relayd.common.home import Home
from relayd.common.text import pluralize
from relayd.setup.operations import SetupMode, run_setup, setup_flags
from relayd.setup.plan import FileChange
from relayd.setup.targets import all_targets
from relayd_auth.errors import BadInput
from relayd_cli.options import json_option
from relayd_cli.output import print_outcome, print_stderr

_DONE = {"create": "created", "change": "changed", "delete": "deleted", "keep": "kept"}


def _parameter(flag: str) -> str:
    return flag.replace("-", "_")


def _harness_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, option in reversed(setup_flags().items()):
        names = (f"--{flag}/--no-{flag}", _parameter(flag))
        command = click.option(*names, default=None, help=option.help)(command)
    return command


@click.command("setup")
@click.option("--apply", is_flag=True, help="Make the changes.")
@click.option("--remove", is_flag=True, help="Remove exactly what setup added.")
@click.option(
    "--harness",
    "named",
    multiple=True,
    type=click.Choice(list(all_targets()), case_sensitive=False),
    help="Only this one; may be repeated. By default, each that is found.",
)
@click.option("--diff", is_flag=True, help="Show each line that changes.")
@_harness_options
@json_option
def setup_command(
    apply: bool,
    remove: bool,
    named: tuple[str, ...],
    diff: bool,
    as_json: bool,
    **options: bool | None,
) -> None:
    """Connect the coding agents on this machine: hooks, MCP and a skill.

    By default this only shows what would change. It pre-approves the mail tools and nothing else.
    """
    if apply and remove:
        raise BadInput("--apply and --remove are opposites.", "Give one of them.")
    mode: SetupMode = "apply" if apply else "remove" if remove else "preview"
    flags = {flag: options[_parameter(flag)] for flag in setup_flags()}
    plan, advice = run_setup(Home.from_environment(), mode, named, flags)
    acts = mode != "preview"
    shown = [step for step in plan.steps if step.action != "unchanged"]
    lines = []
    for harness in dict.fromkeys(step.harness for step in shown):
        lines.append(all_targets()[harness].title)
        lines += [_describe(step, acts, diff) for step in shown if step.harness == harness]
    files = [
        {"harness": step.harness, "file": str(step.path), "action": step.action, "what": step.what}
        for step in plan.steps
    ]
    summary = _summary(len(plan.changes), apply, remove)
    print_outcome(as_json, {"applied": acts, "files": files}, "\n".join([*lines, summary]))
    for text in advice:
        print_stderr(text)


def _describe(step: FileChange, done: bool, diff: bool) -> str:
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
    return (
        f"Nothing was changed. Run this again with --apply to write {pluralize(changes, 'file')}."
    )
