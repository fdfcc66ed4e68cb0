"""This module reads `[notify]`, and sends a notification to each destination that it names."""

import logging
import subprocess
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import msgspec

from relayd.common import config
from relayd.common.home import Home
from relayd.common.problem import Problem
from relayd.common.text import one_line
from relayd.system.desktop import notification_command
from relayd_auth.errors import BadInput, RelaydError
from relayd_sync.util.cache_files import read_cache, write_cache

DESKTOP = "the desktop"

_TIMEOUT_S = 30
_MAX_ARGUMENT = 500
_RETEST = "Check it in config.toml, then run `relayd notify test`."


class NotifySettings(config.ConfigSection, frozen=True):
    command: tuple[str, ...] | None = None  # gets the title and text as two more arguments
    urls: tuple[str, ...] = ()
    details: bool = False  # whether subjects, bodies and commands may leave the fleet


class Destination(NamedTuple):
    name: str  # It holds no secret.
    send: Callable[[str, str], None]  # takes a title and a text, blocks, and raises RelaydError
    url: str = ""


def settings(home: Home) -> NotifySettings:
    return config.section(home, "notify", NotifySettings)


def destinations(chosen: NotifySettings) -> tuple[list[Destination], list[Problem]]:
    """Return those that can be used, and what is wrong with the rest."""
    found, problems = [], []
    if chosen.command:
        found.append(Destination("the [notify] command", partial(_run_command, chosen.command)))
    elif chosen.command is None and notification_command("", ""):
        found.append(Destination(DESKTOP, _show_on_desktop))
    for number, url in enumerate(map(str.strip, chosen.urls), 1):
        try:
            if all(url != each.url for each in found):
                found.append(_service(number, url))
        except RelaydError as error:
            problems.append(Problem(error.cause, error.next_step))
    return found, problems


def settings_problems(home: Home) -> list[Problem]:
    try:
        return destinations(settings(home))[1]
    except BadInput as error:
        return section_problems(error)


def section_problems(error: BadInput) -> list[Problem]:
    """Status already shows a fault of the whole file."""
    return [Problem(error.cause, error.next_step)] if "[notify]" in error.cause else []


def reported_problems(home: Home) -> list[Problem]:
    """These are what the daemon last found, which spares `status` the import of Apprise."""
    return read_cache(home.notify_report, list[Problem])


def report_problems(home: Home, problems: list[Problem]) -> None:
    if problems != reported_problems(home):
        write_cache(home.notify_report, msgspec.msgpack.encode(problems))


def _run_command(command: tuple[str, ...], title: str, text: str) -> None:
    _run((*command, title, one_line(text)[:_MAX_ARGUMENT]), "The [notify] command")


def _show_on_desktop(title: str, text: str) -> None:
    _run(notification_command(title, text[:_MAX_ARGUMENT]), "The desktop notification")


def _run(argv: tuple[str, ...], name: str) -> None:
    """The error leaves out the arguments and the output, which may hold a token."""
    quiet = subprocess.DEVNULL
    try:
        ran = subprocess.run(argv, stdin=quiet, stdout=quiet, stderr=quiet, timeout=_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise RelaydError(f"{name} did not end within {_TIMEOUT_S} s.", _RETEST) from None
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise RelaydError(f"{name} cannot be run: {why}.", _RETEST) from None
    if ran.returncode:
        raise RelaydError(f"{name} exited with {ran.returncode}.", _RETEST)


@lru_cache(maxsize=64)
def _service(number: int, url: str) -> Destination:
    name = f"URL {number} of [notify]"
    for library in ("apprise", "urllib3"):  # Their warnings quote the URL.
        logging.getLogger(library).propagate = False
    try:
        import apprise
    except ImportError:
        raise RelaydError(
            f"{name} needs Apprise, which is not installed.",
            "Install relayd again with its extra, as `relayd[notify]`.",
        ) from None
    if (service := apprise.Apprise.instantiate(url)) is None:
        raise BadInput(
            f"{name} is not one that Apprise can use.",
            "Correct it in config.toml. An example is ntfys://ntfy.sh/TOPIC.",
        )
    name, sender = f"{name} ({service.service_name})", apprise.Apprise(service)

    def send(title: str, text: str) -> None:
        if not sender.notify(text, title, body_format=apprise.NotifyFormat.TEXT):
            raise RelaydError(f"{name} cannot be reached, or refused an announcement.", _RETEST)

    return Destination(name, send, url)
