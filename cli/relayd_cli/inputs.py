"""This module reads a body from a file or stdin.

The thin `send` uses this, so it imports little.
"""

import os
import sys
from io import BufferedReader

from relayd.common.limits import MAX_BODY_BYTES
from relayd_auth.errors import BadInput


def open_input(path: str) -> BufferedReader:
    try:
        return open(0, "rb", closefd=False) if path == "-" else open(path, "rb")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None


def read_message(file: str | None) -> str:
    """Read the body from the file, or with none from stdin."""
    if file is None and os.isatty(0):
        print("Type the message, then Ctrl-D on a line of its own.", file=sys.stderr)
    return read_body(file or "-")


def read_body(path: str) -> str:
    """Byte for byte. Reading stops at the limit, so endless input is refused at once."""
    with open_input(path) as file:
        content = file.read(MAX_BODY_BYTES + 1)
    if len(content) > MAX_BODY_BYTES:
        from relayd.common.text import too_many_bytes

        raise too_many_bytes("body", MAX_BODY_BYTES)
    return content.decode(errors="surrogateescape")  # as arguments are; refused where they are
