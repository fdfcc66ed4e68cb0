"""Working out what setup would change. Nothing here writes."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from relayd.home import Home
from relayd_auth.errors import BadInput, Refused, RelaydError
from relayd_cli.setup import documents
from relayd_cli.setup.entries import Entry, Tree
from relayd_cli.setup.harnesses import (
    ACCEPT_INBOUND,
    ALLOW_COMMANDS,
    APPROVE_TASKS,
    Own,
    Shared,
    files_of,
    present,
)
from relayd_cli.setup.ledger import Ledger, Written, digest, read_ledger
from relayd_cli.setup.wiring import MARK, Wiring

_CHOICE_OF = {"claude": ACCEPT_INBOUND, "codex": ALLOW_COMMANDS}


class Step(NamedTuple):
    harness: str
    path: Path  # as the harness names it; it may be a link
    what: list[str]
    old: bytes | None
    new: bytes | None
    edited: bool = False  # a file of ours that the user has changed, and so keeps

    @property
    def action(self) -> str:
        if self.old == self.new:
            return "keep" if self.edited else "unchanged"
        return "create" if self.old is None else "delete" if self.new is None else "change"


class Plan(NamedTuple):
    steps: list[Step]
    ledger: Ledger  # as it will be afterwards

    @property
    def changes(self) -> list[Step]:
        return [step for step in self.steps if step.old != step.new]


def is_applied(home: Home) -> bool:
    """Whether this machine has a harness, and each one that it has is set up for this home."""
    try:
        plan = plan_setup(home, present())
    except (RelaydError, OSError):
        return False
    return bool(plan.steps) and not plan.changes


def plan_setup(
    home: Home,
    harnesses: Iterable[str],
    choices: Mapping[str, bool | None] | None = None,
    *,
    remove: bool = False,
) -> Plan:
    """A choice that is None, or not given, stays as it was last made."""
    ledger, wiring, steps = read_ledger(home), Wiring.of(home), {}
    for harness in harnesses:
        earlier, choice = set(ledger.choices), _CHOICE_OF.get(harness, "")
        for flag, kept in ((choice, choice), (APPROVE_TASKS, f"{harness}-{APPROVE_TASKS}")):
            wanted = False if remove else (choices or {}).get(flag)
            if wanted is not None:
                now = set(ledger.choices)
                ledger.choices = sorted(now | {kept} if wanted else now - {kept})
        for file in files_of(harness, wiring, ledger.choices, earlier):
            real = os.path.realpath(file.path)
            if real not in steps:  # harnesses may share one folder of skills
                steps[real] = _plan_file(harness, file, ledger, remove)
    return Plan(list(steps.values()), ledger)


def read_if_any(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _plan_file(harness: str, file: Shared | Own, ledger: Ledger, remove: bool) -> Step:
    real, old = os.path.realpath(file.path), read_if_any(file.path)
    written = ledger.files.pop(real, None)
    if isinstance(file, Own):
        step = _plan_own(harness, file, old, written, remove)
        if not remove and file.text is not None:
            kept = written if step.edited else None
            ledger.files[real] = kept or Written(harness, None, digest(step.new))
        return step
    try:
        before = _without_ours(file, old, written, remove)
        new = before if remove else _with_ours(file, old, before)
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{file.path} cannot be used: {error}.",
            "No file was changed. Correct that one, or choose other harnesses with --harness.",
        ) from None
    if not remove:
        ledger.files[real] = Written(harness, before, digest(new))
    return Step(harness, file.path, [entry.what for entry in file.entries], old, new)


def _plan_own(
    harness: str, file: Own, old: bytes | None, written: Written | None, remove: bool
) -> Step:
    new = None if remove or file.text is None else file.text.encode()
    edited = False
    if old not in (None, new):
        edited = written.digest != digest(old) if written else MARK.encode() not in (old or b"")
    if edited and not written and new is not None:
        raise Refused(
            f"{file.path} was not written by relayd.",
            "No file was changed. Move that one away, and try again.",
        )
    return Step(harness, file.path, [file.what], old, old if edited else new, edited)


def _without_ours(
    file: Shared, old: bytes | None, written: Written | None, remove: bool
) -> bytes | None:
    if written and written.digest == digest(old):
        return written.before
    entries: list[Entry] = [*file.entries, *file.unwanted]
    if written is None and not remove and not _has_our_hooks(file, old):
        return old  # whatever looks like ours in it, the user put there
    before = documents.parse(file.path, written.before if written else None)

    def take_back(tree: Tree) -> None:
        for entry in entries:
            entry.take_back(tree, before)

    left = documents.rewrite(file.path, old, take_back)
    made_by_us = written.before is None if written else left != old
    return None if made_by_us and (left or b"").strip() in (b"", b"{}") else left


def _has_our_hooks(file: Shared, content: bytes | None) -> bool:
    """As after a setup for another home, whose ledger this one cannot see."""
    tree = documents.parse(file.path, content)
    return any(line.endswith(MARK) for entry in file.entries for line in entry.commands(tree))


def _with_ours(file: Shared, old: bytes | None, before: bytes | None) -> bytes | None:
    def add(tree: Tree) -> None:
        for entry in file.unwanted:
            entry.take_back(tree, documents.parse(file.path, before))
        for entry in file.entries:
            entry.add(tree)

    return documents.rewrite(file.path, old, add)
