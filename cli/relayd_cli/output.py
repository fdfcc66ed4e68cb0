"""Writing results to stdout and remarks to stderr."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from relayd.text import inert
from relayd_auth.errors import RelaydError

_STDOUT = 1


def write(content: bytes) -> None:
    """Unbuffered, so that returning means that it was written."""
    remaining = memoryview(content)
    try:
        while remaining:
            remaining = remaining[os.write(_STDOUT, remaining) :]
    except BrokenPipeError:
        os._exit(1)  # the reader has what it wanted, as with `| head`
    except OSError as error:
        raise RelaydError(
            f"The output could not be written: {error.strerror}.", "Send it somewhere else."
        ) from None


def say(text: str) -> None:
    write(f"{inert(text) if os.isatty(_STDOUT) else text}\n".encode(errors="surrogateescape"))


def remark(text: str) -> None:
    print(inert(text), file=sys.stderr)


def say_json(value: Any) -> None:
    write(msgspec.json.encode(value) + b"\n")


def say_json_array(values: Iterable[Any]) -> None:
    opening = b"["
    for value in values:
        write(opening + msgspec.json.encode(value))
        opening = b","
    write(b"[]\n" if opening == b"[" else b"]\n")


def result(as_json: bool, value: Any, text: str) -> None:
    if as_json:
        say_json(value)
    else:
        say(text)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[Any]], styles: Sequence[str] = ()
) -> None:
    """Cells are text, never markup. `styles` has one rich style for each row."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        drawn.add_column(heading.upper(), overflow="fold")
    for index, row in enumerate(rows):
        cells = (Text("-" if cell in (None, "") else inert(str(cell))) for cell in row)
        drawn.add_row(*cells, style=styles[index] if styles else None)
    console = Console(width=None if os.isatty(_STDOUT) else 400)
    with console.capture() as captured:
        console.print(drawn)
    write("".join(f"{line.rstrip()}\n" for line in captured.get().split("\n")[:-1]).encode())
