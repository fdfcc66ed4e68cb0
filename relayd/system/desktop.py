"""This module covers the user's desktop: its notifications, its display and its Keychain."""

import html
import os
import shutil
import sys

_APPLESCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)


def notification_command(title: str, text: str) -> tuple[str, ...]:
    """Return the command that shows a notification, or () if this machine has none."""
    if sys.platform == "darwin":
        return ("osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), title, text)
    # A notification's body is markup.
    return ("notify-send", "--", title, html.escape(text)) if shutil.which("notify-send") else ()


def has_display() -> bool:
    """Return whether a graphical browser can be opened from this process."""
    at_a_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return at_a_mac or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def has_keychain() -> bool:
    """Return whether programs keep their logins in the macOS Keychain."""
    return sys.platform == "darwin"
