"""The thin side of `send`."""

import os
import sys
import time

from relayd_cli.resident.client import ask

_PATIENCE_S = 1.0

# The send key that the daemon was offered. It starts with the time, to keep its index in order.
attempt: str | None = None


def send(arguments: list[str]) -> bool:
    """Return whether the daemon has sent it."""
    global attempt
    key = f"{time.time_ns():x}.{os.getpid():x}"
    request = {
        "arguments": arguments,
        "attempt": key,
        "team": os.environ.get("RELAYD_TEAM"),
        "seat": os.environ.get("RELAYD_SEAT"),
    }
    try:
        answer = ask("send", request, _PATIENCE_S)
    except OSError:
        attempt = key
        return False
    if answer is None:
        return False
    line, remarks = answer
    sys.stdout.buffer.write(f"{line}\n".encode())
    for remark in remarks:
        print(remark, file=sys.stderr)
    return True
