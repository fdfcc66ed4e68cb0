"""This module decides which programs are agents, and reads how each was started."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from typing import Any

from relayd.common import config
from relayd.common.home import Home
from relayd.harness_api.harness import Harness
from relayd.harness_api.registry import harnesses
from relayd.system.process_tree import ProcessInfo, cwd_of

WORKER = "worker"


class _HarnessSection(config.ConfigSection, frozen=True):
    programs: tuple[str, ...] = ()
    screen: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it); the wake gate reads this


def harness_by_program(home: Home) -> dict[str, str]:
    described = config.section(home, "harness", dict[str, _HarnessSection])
    installed = {program: h.name for h in harnesses().values() for program in h.programs}
    return installed | {
        program: name
        for name, harness in described.items()
        for program in harness.programs or [name]
    }


def harness_of(found: ProcessInfo, by_program: Mapping[str, str]) -> str | None:
    """Go by the program's name, and then by where its file is installed."""
    if name := by_program.get(found.program) or by_program.get(found.unversioned_program):
        return name
    path = found.command[0] if found.is_interpreted else found.executable
    for harness in harnesses().values():
        if any(fnmatchcase(path, pattern) for pattern in harness.program_paths):
            return harness.name
    return None


def agents_in(home: Home, ancestors: list[ProcessInfo]) -> list[tuple[str, ProcessInfo]]:
    """Each harness among these, nearest first. A program that only starts one is not another."""
    by_program = harness_by_program(home)
    found: list[tuple[str, ProcessInfo]] = []
    child = None  # the process just below, if it is part of the last agent found
    for ancestor in ancestors:
        name = harness_of(ancestor, by_program)
        if name and not (found and found[-1][0] == name and _only_starts(ancestor, child)):
            found.append((name, ancestor))
        child = ancestor if name else None
    return found


def _only_starts(wrapper: ProcessInfo, child: ProcessInfo | None) -> bool:
    if wrapper.is_shell_script:
        return True
    return child is not None and (
        (wrapper.is_interpreted and not child.is_interpreted)
        or wrapper.command[1:] == child.command[1:]
    )


def flag_value(argv: list[str], *spellings: str) -> str | None:
    words = [part for word in argv for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    return next((value for flag, value in pairwise(words) if flag in spellings), None)


def working_folder(harness: Harness | None, found: ProcessInfo) -> str | None:
    folder = cwd_of(found.process)
    named = flag_value(found.command, *harness.folder_flags) if harness else None
    return os.path.realpath(os.path.join(folder, named)) if folder and named else folder


def has_headless_argument(harness: Harness | None, found: ProcessInfo) -> bool:
    """What follows `--` is a prompt, and a word after the first plain one is no subcommand."""
    given, previous, is_past_subcommand = set(), "", False
    for word in takewhile("--".__ne__, found.command[1:]):
        if word.startswith("-"):
            given.add(word.partition("=")[0])
        elif not is_past_subcommand and previous not in ("--name", "-n"):
            given.add(word)
            is_past_subcommand = not previous.startswith("-")  # or it may be that flag's value
        previous = word
    return harness is not None and not given.isdisjoint(harness.headless_arguments)
