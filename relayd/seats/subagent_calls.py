"""This module notes the tool calls of subagents, which otherwise look like their parent's.

A hook tells of each such call before it is made. The notes are files, so they cost no commit.
"""

import hashlib
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relayd.common.home import Home
from relayd.system.process_tree import ProcessInfo

_KEPT_S = 2 * 86400  # A call may wait for approval, and then for mail.
_KEPT_LETTERS = 4


class _NotedCommand(NamedTuple):
    """A command may hold a secret, so its note has only its start, its length and its digest."""

    file: Path
    length: int
    start: str

    def is_in(self, line: str) -> bool:
        places = (each.start() for each in re.finditer(f"(?={re.escape(self.start)})", line))
        return any(
            self.file.name.endswith(_digest(line[at : at + self.length]))
            for at in places
            if at + self.length <= len(line)
        )


def note_call(home: Home, call_id: str) -> None:
    _write(home, f"call-{_digest(call_id)}", "")


def is_noted_call(home: Home, call_id: str) -> bool:
    return (_folder(home) / f"call-{_digest(call_id)}").exists()


def note_command(home: Home, generation: int, command: str, *, by_subagent: bool) -> None:
    """Whoever ran a command last decides whose it is."""
    words = _letters(command)
    if by_subagent:
        _write(home, f"{generation}-{_digest(words)}", _outline(words))
        return
    for noted in _commands(home, generation):
        if noted.is_in(words):
            noted.file.unlink(missing_ok=True)


def runs_noted_command(home: Home, generation: int, ancestors: list[ProcessInfo]) -> bool:
    """A shell has the command among its arguments, in quoting of its own."""
    noted = [each for each in _commands(home, generation) if each.length]
    lines = (_letters("".join(each.argv)) for each in ancestors if noted)
    return any(each.is_in(line) for line in lines for each in noted)


def _outline(words: str) -> str:
    return f"{len(words)} {words[:_KEPT_LETTERS]}"


def _commands(home: Home, generation: int) -> list[_NotedCommand]:
    found = []
    for note in _folder(home).glob(f"{generation}-*"):
        with suppress(FileNotFoundError, ValueError):  # It may be half written.
            length, start = note.read_text().split(" ")
            found.append(_NotedCommand(note, int(length), start))
    return found


def _write(home: Home, name: str, text: str) -> None:
    folder = _folder(home)
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > _KEPT_S:
                old.unlink()
    (folder / name).write_text(text)


def _folder(home: Home) -> Path:
    return Path(home / "subagent-calls")


def _letters(text: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
