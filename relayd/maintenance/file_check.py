"""This module accounts for attached files, which are kept outside the store."""

from collections.abc import Iterator

import msgspec

from relayd.common.problem import Problem
from relayd.common.progress import Progress, start_stage
from relayd.common.text import one_line
from relayd.files.pruning import is_damaged
from relayd.files.retention import undelivered
from relayd.store.node import Node
from relayd_sync.files.store import FileStore


class FileCensus(msgspec.Struct):
    """The census counts the files that the log names, by whether this node has them."""

    folder: str = ""
    here: int = 0
    size: int = 0  # of those that are here
    undelivered: int = 0  # of those that are here: a recipient's node has yet to confirm them
    absent: int = 0


def count_files(node: Node, folder: str) -> FileCensus:
    whole, waiting = FileStore(folder).whole_files(), undelivered(node)
    named = node.db.column("SELECT DISTINCT sha256 FROM attachments")
    here = [each for each in named if each in whole]
    size = sum(whole[each].st_size for each in here)
    unconfirmed = sum(each in waiting for each in here)
    return FileCensus(folder, len(here), size, unconfirmed, len(named) - len(here))


def damaged_files(node: Node, folder: str, progress: Progress) -> Iterator[Problem]:
    store = FileStore(folder)
    whole = sorted(store.whole_files())
    advance = start_stage(progress, "Checking attached files", len(whole))
    for sha256 in whole:
        if is_damaged(store, sha256):
            name = node.db.value("SELECT name FROM attachments WHERE sha256 = ?", sha256)
            yield Problem(
                f"The file {one_line(name or sha256.hex())} is damaged: {store.path(sha256)} "
                "does not match its hash.",
                "Run `relayd file prune --damaged`. A peer that has the file then supplies it.",
            )
        advance()
