"""This module limits what Markdown and code may cost to render, for one text and for a page."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_TEXT_CPU_S = 1.0
_PAGE_CPU_S = 3.0
_MAX_TOKENS = 80_000  # each takes some hundreds of bytes

_page_deadline = ContextVar("page_deadline", default=math.inf)


class OverBudget(Exception):
    """The text costs too much to show as Markdown, or in colour."""


@contextmanager
def page_budget() -> Iterator[None]:
    """The texts rendered within this block share one limit on their time."""
    before = _page_deadline.set(time.thread_time() + _PAGE_CPU_S)
    try:
        yield
    finally:
        _page_deadline.reset(before)


class MarkdownBudget:
    """A budget is the rendering cost that is left for one text.

    The counts follow its length, so a text gets the same result on any machine. The limit on CPU
    time covers the work that no count sees, such as a scan inside one of the parser's rules.
    """

    def __init__(self, length: int) -> None:
        self._steps = 3 * length + 5000
        self._tokens = min(3 * length + 1000, _MAX_TOKENS)
        self._link_characters = 4 * length + 10_000
        self._deadline = min(time.thread_time() + _TEXT_CPU_S, _page_deadline.get())

    def step(self) -> None:
        self._steps -= 1
        if self._steps < 0 or (self._steps % 8 == 0 and time.thread_time() > self._deadline):
            raise OverBudget

    def check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise OverBudget

    def token(self) -> None:
        self._tokens -= 1
        if self._tokens < 0:
            raise OverBudget

    def link(self, address: str) -> None:
        self._link_characters -= len(address)
        if self._link_characters < 0:
            raise OverBudget
