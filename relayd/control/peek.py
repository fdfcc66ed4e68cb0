"""This module reads a seat's screen, as text that cannot act on whoever looks at it."""

import re

from relayd import terminals
from relayd.common.home import Home
from relayd.common.text import escape_controls
from relayd.control.actions import Peek, Result
from relayd.seats.bindings import Binding
from relayd.terminals.screen import Screen
from relayd.wake import transcripts
from relayd_auth.errors import NotFound

_MAX_CHARACTERS = 200_000  # so that an answer always fits a signal
_TRANSCRIPT_LINES = 40
_STYLE = re.compile(r"(\x1b\[[0-9;:]{0,64}m)")


def sanitize_screen(ansi: str, *, colour: bool) -> str:
    """Only colours and weights are kept, and only if asked for."""
    parts = _STYLE.split(ansi)
    kept = (
        part * colour if index % 2 else escape_controls(Screen(part).text)
        for index, part in enumerate(parts)
    )
    return "".join(kept)


def peek(home: Home, binding: Binding, asked: Peek) -> Result:
    if binding.pane:
        screen = terminals.capture(home, binding, asked.scrollback)
        text = sanitize_screen(screen.ansi, colour=asked.colour).rstrip()
        return Result(outcome="shown", source="screen", text=text[-_MAX_CHARACTERS:])
    tail = transcripts.tail(home, binding, _TRANSCRIPT_LINES + asked.scrollback)
    if tail is None:
        raise NotFound(
            f"The agent in {binding.seat} has no pane, and no transcript that relayd knows of.",
            "Run it in tmux, or start it with `relayd spawn`.",
        )
    label = "[This is not a screen: the agent has no pane. It is the end of its transcript.]"
    return Result(outcome="shown", source="transcript", text=f"{label}\n{tail[-_MAX_CHARACTERS:]}")
