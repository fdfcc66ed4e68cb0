"""This module lets long work tell its caller how far it is."""

from collections.abc import Callable
from itertools import count

# The stage's name, how much of it is done, and of how much; None when that is not known.
Progress = Callable[[str, int, int | None], None]

_EVERY = 200


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass


def start_stage(progress: Progress, stage: str, total: int) -> Callable[[], None]:
    """Begin a stage, and return what to call after each of its items."""
    items = count(1)

    def advance() -> None:
        if (done := next(items)) % _EVERY == 0 or done == total:
            progress(stage, done, total)

    progress(stage, 0, total)
    return advance
