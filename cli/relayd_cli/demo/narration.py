"""This module prints the demo's text.

It avoids `output`, which exits without cleaning up on a closed pipe.
"""

import shlex
import textwrap

import click

from relayd_cli.demo.fleet import DemoMachine
from relayd_cli.demo.terminal import DemoTerminal


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def note(text: str) -> None:
    click.secho(textwrap.indent(text, "  "), dim=True)


def show(machine: DemoMachine, *arguments: str, at: DemoTerminal | None = None) -> str:
    """Run a command in view, and return what it printed."""
    prompt = click.style(f"{machine.name}$", fg="cyan")
    click.echo(f"  {prompt} relayd {shlex.join(arguments)}")
    printed = at.run(machine, *arguments) if at else machine.run(*arguments)
    click.echo(textwrap.indent(printed.rstrip(), "    "))
    return printed
