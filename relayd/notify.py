"""Getting a person's attention: a desktop notification, or the command that they configured."""

import html
import logging
import shutil
import subprocess
import sys
import threading

from relayd import config
from relayd.home import Home
from relayd.text import one_line
from relayd_auth.errors import RelaydError

logger = logging.getLogger("relayd")

_APPLESCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)


class Settings(config.Section, frozen=True):
    command: tuple[str, ...] | None = None  # gets the title and text as two more arguments


def notify(home: Home, title: str, text: str) -> None:
    """Returns at once. A failure is only logged, since status shows the same."""
    title, text = f"relayd: {one_line(title)}", one_line(text)[:500]
    threading.Thread(target=_run, args=(home, title, text), daemon=True).start()


def _run(home: Home, title: str, text: str) -> None:
    try:
        chosen = config.section(home, "notify", Settings).command
        argv = _desktop(title, text) if chosen is None else chosen and (*chosen, title, text)
        if argv:
            subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True
            )
    except (OSError, subprocess.SubprocessError, RelaydError) as error:
        logger.warning("cannot notify: %s", error)


def _desktop(title: str, text: str) -> tuple[str, ...]:
    if sys.platform == "darwin":
        return ("osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), title, text)
    # A notification's body is markup.
    return ("notify-send", "--", title, html.escape(text)) if shutil.which("notify-send") else ()
