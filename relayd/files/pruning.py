"""This module removes cached files: at a person's word, and by age in the daemon."""

import time
from typing import Annotated

import msgspec

from relayd.common.schema_types import Request, about
from relayd.common.text import format_size, pluralize
from relayd.common.times import parse_duration
from relayd.files.copy_records import remove_copies
from relayd.files.demands import demand, demands
from relayd.files.quota import FRESH_S
from relayd.files.retention import (
    StoredFile,
    is_in_use,
    is_named,
    is_own,
    stored_files,
    undelivered,
)
from relayd.files.settings import file_settings
from relayd.seats.caller import Caller, refuse_agents
from relayd.store.node import Node
from relayd.teams.known_nodes import known_nodes
from relayd_sync.files.reference import FileRef
from relayd_sync.files.store import FileStore


class FilePrune(Request, kw_only=True):
    older_than: Annotated[str | None, about("Such as 7d. By default, max_age.", "AGE")] = None
    all: Annotated[bool, about("Remove every cached file, however new.")] = False
    damaged: Annotated[bool, about("Only remove damaged files, and fetch them again.")] = False
    dry_run: Annotated[bool, about("Only count what would be removed.")] = False


class FileTotal(msgspec.Struct):
    count: int = 0
    size: int = 0

    def add(self, size: int) -> None:
        self.count += 1
        self.size += size

    def __str__(self) -> str:
        return f"{pluralize(self.count, 'file')} ({format_size(self.size)})"


class PruneResult(msgspec.Struct):
    """Each file in the home is counted under one of these."""

    removed: FileTotal = msgspec.field(default_factory=FileTotal)
    undelivered: FileTotal = msgspec.field(default_factory=FileTotal)
    in_use: FileTotal = msgspec.field(default_factory=FileTotal)
    cached: FileTotal = msgspec.field(default_factory=FileTotal)
    waiting_for: list[str] = []  # the nodes that have yet to confirm the undelivered files


def prune(node: Node, caller: Caller, request: FilePrune) -> PruneResult:
    """Copies that this node only carried or fetched go at any age, unless an age is given."""
    if not request.dry_run:
        refuse_agents(node, caller, "prune files")
    max_age = request.older_than or file_settings(node.home).max_age
    age_s = 0 if request.all else parse_duration(max_age)
    return _prune(node, age_s, age_s if request.older_than else 0, request)


def prune_by_age(node: Node) -> PruneResult:
    age_s = parse_duration(file_settings(node.home).max_age)
    return _prune(node, age_s, age_s, FilePrune())


def _prune(node: Node, own_age_s: float, other_age_s: float, request: FilePrune) -> PruneResult:
    store, result = FileStore(node.home.files), PruneResult()
    # The files are listed first, so that one which is sent meanwhile is seen to be undelivered.
    files, waiting = stored_files(node), undelivered(node)
    asked_for, names = {file.sha256 for _, file in demands(node)}, known_nodes(node)

    def is_old(file: StoredFile) -> bool:
        age_s = own_age_s if is_own(node, file.sha256) else other_age_s
        least_s = 0 if is_named(node, file.sha256) else FRESH_S
        return abs(time.time() - file.stored_s) >= max(age_s, least_s)

    for file in files:
        if request.damaged and file.is_whole and is_damaged(store, file.sha256):
            total = result.removed
        elif file.sha256 in waiting:
            total = result.undelivered
            nodes = (names.get(key, key.hex()) for key in waiting[file.sha256])
            result.waiting_for = sorted({*result.waiting_for, *nodes})
        elif file.sha256 in asked_for or is_in_use(node, file.sha256):
            total = result.in_use
        else:
            total = result.removed if is_old(file) and not request.damaged else result.cached
        total.add(file.size)
        if total is result.removed and not request.dry_run:
            store.remove(file.sha256)
            if request.damaged:
                _ask_again(node, file.sha256)
            else:
                remove_copies(node.home, file.sha256)
    if not request.dry_run:
        store.remove_abandoned()
    return result


def _ask_again(node: Node, sha256: bytes) -> None:
    query = "SELECT DISTINCT team, size, chunks_hash FROM attachments WHERE sha256 = ?"
    for team, size, chunks_hash in node.db.rows(query, sha256):
        demand(node, team, FileRef(sha256, size, chunks_hash))


def is_damaged(store: FileStore, sha256: bytes) -> bool:
    try:
        return not store.is_intact(sha256)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)  # That one was pruned meanwhile.
