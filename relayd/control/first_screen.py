"""This module watches a new agent's pane until it is ready, waits for a person, or has exited."""

import asyncio
import re
import time
from typing import NamedTuple

from relayd import terminals
from relayd.common.home import Home
from relayd.common.text import one_line
from relayd.seats.bindings import Binding
from relayd.terminals.screen import Screen
from relayd.wake import gate

_WATCH_S = 15.0
_STEADY_S = 1.0  # a harness may draw its composer, and then a dialog over it
_STEADY_UNKNOWN_S = 4.0  # a screen that no rule knows may be a splash screen
_MAX_QUOTED = 800


class FirstScreen(NamedTuple):
    waits: str = ""  # how it waits, if it does
    shows: str = ""


async def watch_start(home: Home, binding: Binding) -> FirstScreen | None:
    """Return None if the agent exits."""
    rules = gate.screen_rules(home)
    is_known = (name := binding.harness or "") in rules
    began = since = time.monotonic()
    last = ("", "")
    while binding.process.liveness() == "alive":
        try:
            screen = await asyncio.to_thread(terminals.capture, home, binding)
        except terminals.PaneError:
            screen = Screen("")
        state = gate.read(screen, binding.harness, rules).state
        shows, now = _words_on(screen), time.monotonic()
        is_unknown = is_known and state == "unrecognised"
        kind = "unknown" if is_unknown else "dialog" if state == "dialog" else "running"
        is_starting = is_known and re.search(rules[name].starting, screen.text, re.M)
        if (
            (seen := (kind, shows * is_unknown)) != last
            or is_starting
            or (is_unknown and not shows)
        ):
            last, since = seen, now
        is_steady = now - since >= (_STEADY_UNKNOWN_S if is_unknown else _STEADY_S)
        if (is_steady or now - began > _WATCH_S) and binding.process.liveness() == "alive":
            if kind == "running" or not shows:  # With a blank screen, it is only slow to start.
                return FirstScreen()
            return FirstScreen("at a dialog" if kind == "dialog" else "before its prompt", shows)
        await asyncio.sleep(0.2)
    return None


def _words_on(screen: Screen) -> str:
    """Leave out rules, boxes and logos. Of a long text the end is kept, where a dialog is."""
    words = one_line(re.sub("[\u2500-\u259f\u2800-\u28ff]", " ", screen.text))
    return words if len(words) <= _MAX_QUOTED else f"…{words[-_MAX_QUOTED:]}"
