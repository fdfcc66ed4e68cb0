"""This module tells two agents that they have edited the same file.

Each edit leaves an empty file, named for the agent and the path, so it costs no commit.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relayd.common.times import local_time, rfc3339
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd.wake import alerts
from relayd.wake.adapter import HookInput

_WINDOW_MS = 5 * 60_000
_NAMED_FILES = 3
_NAME_LENGTH = 80


class EditConflict(NamedTuple):
    other: Binding
    path: str
    told: Path  # while this file is recent, the two are not told again


def note_edits(node: Node, binding: Binding, given: HookInput) -> list[EditConflict]:
    """Note what this tool call edited, and return the conflicts that are yet to be told."""
    if not (edited := given.edited_files()):
        return []
    cwd, folder = given.cwd or binding.folder or "/", Path(node.home / "edits")
    paths = {os.path.realpath(os.path.join(cwd, os.path.expanduser(each))) for each in edited}
    digests = {hashlib.sha256(os.fsencode(path)).hexdigest()[:32]: path for path in sorted(paths)}
    folder.mkdir(exist_ok=True)
    # Writing comes first, so that of two edits at one moment at least one sees the other.
    for digest in digests:
        _touch(node, folder / f"{digest}.{binding.generation}")
    recent, found = _recent(node, folder), []
    for name in sorted(recent):
        digest, _, editor = name.partition(".")
        if digest not in digests or not editor.isdecimal() or int(editor) == binding.generation:
            continue
        first, second = sorted((int(editor), binding.generation))
        told = f"{digest}.{first}+{second}"
        other = None if told in recent else bindings.by_generation(node, int(editor))
        if other and not other.ended and other.agent.liveness() != "dead":
            found.append(EditConflict(other, digests[digest], folder / told))
    return found


def tell_both(node: Node, binding: Binding, conflicts: list[EditConflict]) -> None:
    for other in {each.other.generation: each.other for each in conflicts}.values():
        paths = sorted(each.path for each in conflicts if each.other.generation == other.generation)
        alerts.add(node, binding.generation, _describe(node, binding, other, paths))
        alerts.add(node, other.generation, _describe(node, other, binding, paths))
    for each in conflicts:
        _touch(node, each.told)


def _describe(node: Node, reader: Binding, other: Binding, paths: list[str]) -> str:
    names = [_plain_name(path, reader.folder) for path in paths[:_NAMED_FILES]]
    more = f" and {len(paths) - len(names)} more" * (len(paths) > len(names))
    seat = Seats(team_by_id(node, other.team)).label(other.seat, node.me)
    who = seat if other.team == reader.team else f"{seat}, of another team,"
    return (
        f"Edit conflict: you and {who} both edited {', '.join(names)}{more} in the "
        f"{_WINDOW_MS // 60_000} minutes before {local_time(rfc3339(node.now_ms()))}. "
        "Read it again before you edit, and agree who goes on."
    )


def _plain_name(path: str, folder: str | None) -> str:
    """Another node's commit may have named the file, and an alert may be typed into a pane."""
    name = path.removeprefix(f"{folder}/") if folder else path
    return re.sub(r"[^\w./ +-]", "?", name)[-_NAME_LENGTH:]


def _touch(node: Node, note: Path) -> None:
    now_ns = node.now_ms() * 1_000_000
    with note.open("w") as file:
        os.utime(file.fileno(), ns=(now_ns, now_ns))


def _recent(node: Node, folder: Path) -> set[str]:
    """The others are deleted on the way."""
    names, now_ms = set(), node.now_ms()
    for note in folder.iterdir():
        with suppress(FileNotFoundError):
            if abs(now_ms - note.stat().st_mtime * 1000) > _WINDOW_MS:
                note.unlink()
            else:
                names.add(note.name)
    return names
