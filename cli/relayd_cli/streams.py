"""This module makes the standard streams safe to use.

Every process does this, so it imports nothing.
"""

import io
import os
import sys

TYPE_CHECKING = False  # importing typing would slow every command
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _BestEffortStderr(io.FileIO):
    """This class wraps stderr.

    A remark that cannot be written must not change what a command does or returns.
    """

    def write(self, content: "ReadableBuffer") -> int:
        try:
            return os.write(self.fileno(), content)
        except OSError:
            return memoryview(content).nbytes


def prepare_streams() -> None:
    """A closed stream is filled, or the next file that is opened would receive our output."""
    # This is read-only, so input is empty and output still fails.
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.stdout or open(1, "w", closefd=False)  # noqa: SIM115
    remarks = io.BufferedWriter(_BestEffortStderr(2, "w", closefd=False))
    sys.stderr = io.TextIOWrapper(
        remarks, sys.stdout.encoding, "backslashreplace", line_buffering=True
    )


def write_stdout(content: bytes) -> None:
    """Unbuffered, so that returning means that it was written. Raises OSError."""
    remaining = memoryview(content)
    while remaining:
        try:
            remaining = remaining[os.write(1, remaining) :]
        except BlockingIOError:  # whoever shares the pipe made it non-blocking
            import select

            select.select([], [1], [])


def print_confirmation(content: bytes) -> None:
    """Say that something was done. It stays done, and a success, if that cannot be written."""
    try:
        write_stdout(content)
    except BrokenPipeError:
        pass
    except OSError as error:
        print(f"relayd: Done, but that could not be printed: {error.strerror}.", file=sys.stderr)
