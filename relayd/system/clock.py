"""This clock counts the time that the machine sleeps, when `time.monotonic` stands still."""

import sys
import time
from collections.abc import Callable


def seconds_since_boot() -> float:
    """Seconds since the boot, sleep included. Setting the date does not move it."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        return time.clock_gettime(time.CLOCK_MONOTONIC)


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    """Poll the condition, and return whether it held in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
