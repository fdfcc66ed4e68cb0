"""This module shows one progress bar for all long work: on stderr, and only at a terminal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from relayd.common.progress import Progress, no_progress

_STDERR = 2


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """It appears with the first report, shows one stage at a time, and leaves nothing behind."""
    if not os.isatty(_STDERR):
        yield no_progress
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    def show(stage: str, done: int, total: int | None) -> None:
        for task in bar.tasks:
            if task.description == stage:
                bar.update(task.id, completed=done, total=total)
                return
            bar.remove_task(task.id)
        bar.add_task(stage, completed=done, total=total)
        bar.start()

    try:
        yield show
    finally:
        if bar.tasks:
            bar.stop()
