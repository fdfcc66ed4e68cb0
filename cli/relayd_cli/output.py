"""This module writes results to stdout and warnings to stderr."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

import msgspec

from relayd.common.text import escape_controls
from relayd_auth.errors import RelaydError
from relayd_cli.streams import print_confirmation, write_stdout

_STDOUT = 1
_MOST_FITTED_ROWS = 200


def write_output(content: bytes) -> None:
    """For output that was asked for: the command fails unless all of it is written."""
    try:
        write_stdout(content)
    except BrokenPipeError:
        os._exit(1)  # the reader has what it wanted, as with `| head`
    except OSError as error:
        raise RelaydError(
            f"The output could not be written: {error.strerror}.", "Send it somewhere else."
        ) from None


def _line(text: str) -> bytes:
    return f"{escape_controls(text) if os.isatty(_STDOUT) else text}\n".encode(
        errors="surrogateescape"
    )


def print_line(text: str) -> None:
    write_output(_line(text))


def print_stderr(text: str) -> None:
    print(escape_controls(text), file=sys.stderr)


def print_json(value: Any) -> None:
    write_output(msgspec.json.encode(value) + b"\n")


def print_json_array(values: Iterable[Any]) -> None:
    opening = b"["
    for value in values:
        write_output(opening + msgspec.json.encode(value))
        opening = b","
    write_output(b"[]\n" if opening == b"[" else b"]\n")


def print_outcome(as_json: bool, value: Any, text: str) -> None:
    """What a command has done, or its verdict. The exit code is the same if it is not written."""
    print_confirmation(msgspec.json.encode(value) + b"\n" if as_json else _line(text))


def print_value(as_json: bool, value: Any, text: str) -> None:
    """What a command was run to print."""
    if as_json:
        print_json(value)
    else:
        print_line(text)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[Any]], styles: Sequence[str] = ()
) -> None:
    """Cells are text, never markup. `styles` has one rich style for each row."""
    cells = [
        ["-" if cell in (None, "") else escape_controls(str(cell)) for cell in row] for row in rows
    ]
    headings = [heading.upper() for heading in headings]
    # Rich folds cells to fit a terminal, but takes seconds over thousands of rows.
    fits = os.isatty(_STDOUT) and len(cells) <= _MOST_FITTED_ROWS
    lines = _fitted(headings, cells, styles) if fits else _padded([headings, *cells])
    write_output("".join(f"{line.rstrip()}\n" for line in lines).encode())


def _padded(rows: list[list[str]]) -> Iterator[str]:
    from rich.cells import cell_len

    lines = [
        line
        for row in rows
        for line in zip_longest(*(cell.expandtabs().split("\n") for cell in row), fillvalue="")
    ]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    for line in lines:
        pairs = zip(line, widths, strict=False)
        yield "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in pairs)


def _fitted(headings: Sequence[str], rows: list[list[str]], styles: Sequence[str]) -> list[str]:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        drawn.add_column(heading, overflow="fold")
    for index, row in enumerate(rows):
        drawn.add_row(*map(Text, row), style=styles[index] if styles else None)
    console = Console()
    with console.capture() as captured:
        console.print(drawn)
    return captured.get().split("\n")[:-1]
