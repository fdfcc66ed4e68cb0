"""This module prints docs/commands.md from the commands' help, when it is run with `python -m`."""

import inspect
from collections.abc import Iterator

import click

from relayd_cli.root import COMMANDS, root

_HEADER = """# Commands

This page is `--help` for every command. `python -m relayd_cli.reference` writes it.

| Everywhere | |
|---|---|
| State | `$RELAYD_HOME`, by default `~/.relayd` |
| `--team TEAM` | or `RELAYD_TEAM`; not needed when the project or the node has only one |
| `--as SEAT` | or `RELAYD_SEAT`; the acting seat |
| Both of those | are accepted by every command, and ignored by one that does not list them |
| `--json` | one JSON value on stdout; streams print one a line |
| Errors | on stderr: the cause, then the next step. `RELAYD_DEBUG=1` adds a traceback |
| Exit codes | 0 done, 1 failed, 2 wrong usage or input, 3 not found, 4 refused, 5 timed out |
"""
_SHARED = ("--team", "--as", "--json")


def _describe(command: click.Command, context: click.Context) -> Iterator[str]:
    if isinstance(command, click.Group):
        for name, child in command.commands.items():
            if not child.hidden:
                yield from _describe(child, click.Context(child, context, name))
        return
    options = [r for p in command.params if (r := p.get_help_record(context)) and r[0][0] == "-"]
    shared = [f"[{flags}]" for flags, _ in options if flags.split()[0] in _SHARED]
    usage = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"### {' '.join([context.command_path, *usage, *shared])}\n"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        verbatim = paragraph.startswith("\b")
        yield f"```{paragraph[1:]}\n```\n" if verbatim else f"{paragraph}\n"
    if own := [f"- `{flags}` {text}" for flags, text in options if flags.split()[0] not in _SHARED]:
        yield "\n".join(line.rstrip() for line in own) + "\n"


def reference() -> str:
    context, parts = click.Context(root, info_name="relayd"), [_HEADER]
    for heading, modules in COMMANDS.items():
        parts.append(f"## {heading}\n")
        for name in (name for names in modules.values() for name in names):
            command = root.get_command(context, name)
            if command and not command.hidden:
                parts += _describe(command, click.Context(command, context, name))
    return "\n".join(parts)


if __name__ == "__main__":
    print(reference(), end="")
