"""The `service` commands install, remove and describe the daemon's service."""

from collections.abc import Callable

import click

from relayd.common.home import Home
from relayd.daemon import service
from relayd_cli.options import json_option, open_node
from relayd_cli.output import print_outcome, print_stderr, print_value


@click.group("service")
def service_command() -> None:
    """Keep the daemon running, with systemd or launchd."""


@service_command.command("install")
@json_option
def install(as_json: bool) -> None:
    """Run the daemon now, at each login and after a crash. Safe to repeat.

    It records this installation, RELAYD_HOME and PATH, and takes over from a running daemon.
    """
    _show(service.install(open_node()), as_json, print_outcome)


@service_command.command("uninstall")
@json_option
def uninstall(as_json: bool) -> None:
    """Stop the service and remove its file. Mail and keys stay."""
    removed = service.uninstall(Home.from_environment())
    text = "Removed the service. `relayd up` runs the daemon without it."
    print_outcome(as_json, {"installed": False}, text if removed else "No service is installed.")


@service_command.command("status")
@json_option
def status(as_json: bool) -> None:
    """Show whether the service is installed and running."""
    _show(service.status(Home.from_environment()), as_json, print_value)


def _show(
    found: service.ServiceStatus, as_json: bool, show: Callable[[bool, object, str], None]
) -> None:
    if found.installed:
        state = f"running, pid {found.pid}" if found.running else "not running"
        text = f"The {found.manager} service {found.name} is {state}.\nIts file is {found.file}."
    else:
        text = "No service is installed; `relayd service install` makes one."
    show(as_json, found, text)
    for warning in found.warnings:
        print_stderr(warning)
