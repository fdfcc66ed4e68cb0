"""The thin side of `send`."""

from __future__ import annotations

import os
import sys
import time

from relayd_auth.errors import BadInput
from relayd_cli.inputs import read_body
from relayd_cli.resident.client import ask

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PATIENCE_S = 1.0
OPTIONS = {
    "--subject": "subject",
    "--summary": "summary",
    "--reply-to": "reply_to",
    "--key": "key",
    "--replaces": "replaces",
    "--expires": "expires",
    "--file": "file",
    "--team": "team",
    "--as": "seat",
}


def parse_plain(arguments: list[str]) -> dict[str, Any] | None:
    """What click would make of a plain command line; importing it takes a third of a send."""
    given: dict[str, Any] = dict.fromkeys(OPTIONS.values()) | {"as_json": False}
    given["team"] = os.environ.get("RELAYD_TEAM") or None
    given["seat"] = os.environ.get("RELAYD_SEAT") or None
    words, positional = iter(arguments), []
    for word in words:
        option, equals, value = word.partition("=")
        if not word.startswith("-"):
            positional.append(word)
        elif word == "--json":
            given["as_json"] = True
        elif option in OPTIONS and (value := value if equals else next(words, "")):
            given[OPTIONS[option]] = value
        else:
            return None
    if len(positional) not in (1, 2):
        return None
    given["to"], given["body"], *_ = *positional, None
    return given


def send(given: dict[str, Any]) -> None:
    file = given.pop("file")
    if given["to"] is None or None not in (given["body"], file):
        raise BadInput(
            "A message needs recipients and one body.", "Run: relayd send TO [BODY | --file F]"
        )
    if given["body"] is None:
        if file is None and os.isatty(0):
            print("Type the message, then Ctrl-D on a line of its own.", file=sys.stderr)
        given["body"] = read_body(file or "-")
    # A send key, in case both ways are tried. It starts with the time, to keep its index in order.
    attempt = f"{time.time_ns():x}.{os.getpid():x}"
    try:
        answer, given["attempt"] = ask("send", given | {"attempt": attempt}, _PATIENCE_S), None
    except OSError:
        answer, given["attempt"] = None, attempt
    if answer is None:
        from relayd_cli.resident.send import send_here

        answer = send_here(given)
    line, remarks = answer
    sys.stdout.buffer.write(f"{line}\n".encode())
    for remark in remarks:
        print(remark, file=sys.stderr)
