"""This module runs a plain `relayd send` without click, which would take a third of its time.

It knows no field of a message. It passes `--some-name VALUE` on as `some_name`.
"""

from __future__ import annotations

import os
import sys
import time

from relayd_auth.errors import BadInput, RelaydError
from relayd_cli.inputs import read_message
from relayd_cli.ipc.client import ask
from relayd_cli.streams import print_confirmation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PATIENCE_S = 1.0
# These say where the body comes from and who sends it; they are not part of the message.
_COMMAND_OPTIONS = {"--file": "file", "--team": "team", "--as": "seat"}
_COMMAND_PARAMETERS = ("to", "body", "as_json", *_COMMAND_OPTIONS.values())


def send_plain(arguments: list[str]) -> bool:
    """Send, or return False with nothing read or done if the command line needs click."""
    if (given := parse_plain(arguments)) is None:
        return False
    use_daemon = True
    if fields := given.keys() - _COMMAND_PARAMETERS:
        try:
            known = ask("send-options", {}, _PATIENCE_S)
        except (OSError, RelaydError):
            known = None
        if known is None:
            from relayd_cli.ipc.send import text_options

            known, use_daemon = text_options(), False
        if not fields.issubset(known):
            return False
    send(given, use_daemon=use_daemon)
    return True


def parse_plain(arguments: list[str]) -> dict[str, Any] | None:
    """Parse as click would, but take any option name. Return None if the line is not plain."""
    given: dict[str, Any] = {"file": None, "as_json": False}
    given["team"] = os.environ.get("RELAYD_TEAM") or None
    given["seat"] = os.environ.get("RELAYD_SEAT") or None
    words, positional = iter(arguments), []
    for word in words:
        option, equals, value = word.partition("=")
        if not word.startswith("-"):
            positional.append(word)
        elif word == "--json":
            given["as_json"] = True
        elif (name := _parameter(option)) and (value := value if equals else next(words, "")):
            given[name] = value
        else:
            return None
    if len(positional) not in (1, 2):
        return None
    given["to"], given["body"], *_ = *positional, None
    return given


def _parameter(option: str) -> str | None:
    if option in _COMMAND_OPTIONS:
        return _COMMAND_OPTIONS[option]
    name = option[2:].replace("-", "_")
    is_field = option.startswith("--") and "_" not in option and name not in _COMMAND_PARAMETERS
    return name if is_field else None


def send(given: dict[str, Any], *, use_daemon: bool = True) -> None:
    file = given.pop("file")
    if given["to"] is None or None not in (given["body"], file):
        raise BadInput(
            "A message needs recipients and one body.", "Run: relayd send TO [BODY | --file F]"
        )
    if given["body"] is None:
        given["body"] = read_message(file)
    # A send key, in case both ways are tried. It starts with the time, to keep its index in order.
    attempt = f"{time.time_ns():x}.{os.getpid():x}"
    answer, given["attempt"] = None, None
    try:
        if use_daemon:
            answer = ask("send", given | {"attempt": attempt}, _PATIENCE_S)
    except (OSError, RelaydError):
        given["attempt"] = attempt
    if answer is None:
        from relayd_cli.ipc.send import send_here

        answer = send_here(given)
    line, remarks = answer
    print_confirmation(f"{line}\n".encode())
    for remark in remarks:
        print(remark, file=sys.stderr)
