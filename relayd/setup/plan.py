"""This module works out what setup would change, and writes nothing."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from relayd.common.home import Home
from relayd.harness_api.installation import SETUP_MARKER
from relayd.harness_api.settings_entries import SettingsEntry, SettingsTree
from relayd.harness_api.settings_files import read_if_exists
from relayd.setup.manifest import InstalledFile, InstallManifest, digest, read_manifest
from relayd.setup.targets import (
    SetupTarget,
    WantedEntries,
    WantedFile,
    WantedText,
    detected_targets,
)
from relayd_auth.errors import BadInput, Refused, RelaydError


class FileChange(NamedTuple):
    """A step of a plan holds one file's contents before and after, which may be the same."""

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


class SetupPlan(NamedTuple):
    steps: list[FileChange]
    manifest: InstallManifest  # as it will be afterwards

    @property
    def changes(self) -> list[FileChange]:
        return [step for step in self.steps if step.old != step.new]


def is_applied(home: Home) -> bool:
    """Whether this machine has a harness, and each one that it has is set up for this home."""
    try:
        plan = plan_setup(home, detected_targets())
    except (RelaydError, OSError):
        return False
    return bool(plan.steps) and not plan.changes


def plan_setup(
    home: Home,
    targets: Iterable[SetupTarget],
    flags: Mapping[str, bool | None] | None = None,
    *,
    remove: bool = False,
) -> SetupPlan:
    """An option whose flag is None, or is not given, stays as it was last set."""
    manifest, steps = read_manifest(home), {}
    for target in targets:
        earlier = set(manifest.choices)
        for flag, option in target.flags().items():
            wanted = False if remove else (flags or {}).get(flag)
            if wanted is not None:
                now, key = set(manifest.choices), target.key(option)
                manifest.choices = sorted(now | {key} if wanted else now - {key})
        for file in target.files(home, manifest.choices, earlier):
            real = os.path.realpath(file.path)
            if real not in steps:  # harnesses may share one folder of skills
                steps[real] = _plan_file(target.name, file, manifest, remove)
    return SetupPlan(list(steps.values()), manifest)


def _plan_file(
    harness: str, file: WantedFile, manifest: InstallManifest, remove: bool
) -> FileChange:
    real, old = os.path.realpath(file.path), read_if_exists(file.path)
    written = manifest.files.pop(real, None)
    if isinstance(file, WantedText):
        step = _plan_managed_file(harness, file, old, written, remove)
        if not remove and file.text is not None:
            kept = written if step.edited else None
            manifest.files[real] = kept or InstalledFile(harness, None, digest(step.new))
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
        manifest.files[real] = InstalledFile(harness, before, digest(new))
    return FileChange(harness, file.path, [entry.what for entry in file.entries], old, new)


def _plan_managed_file(
    harness: str, file: WantedText, old: bytes | None, written: InstalledFile | None, remove: bool
) -> FileChange:
    new = None if remove or file.text is None else file.text.encode()
    edited = False
    if old not in (None, new):
        edited = (
            written.digest != digest(old) if written else SETUP_MARKER.encode() not in (old or b"")
        )
    if edited and not written and new is not None:
        raise Refused(
            f"{file.path} was not written by relayd.",
            "No file was changed. Move that one away, and try again.",
        )
    return FileChange(harness, file.path, [file.what], old, old if edited else new, edited)


def _without_ours(
    file: WantedEntries, old: bytes | None, written: InstalledFile | None, remove: bool
) -> bytes | None:
    if written and written.digest == digest(old):
        return written.before
    entries: list[SettingsEntry] = [*file.entries, *file.unwanted]
    if written is None and not remove and not _has_our_hooks(file, old):
        return old  # whatever looks like ours in it, the user put there
    before = file.format.parse(written.before if written else None)

    def take_back(tree: SettingsTree) -> None:
        for entry in entries:
            entry.remove(tree, before)

    left = file.format.rewrite(old, take_back)
    made_by_us = written.before is None if written else left != old
    return None if made_by_us and (left or b"").strip() in (b"", b"{}") else left


def _has_our_hooks(file: WantedEntries, content: bytes | None) -> bool:
    """This happens after a setup for another home, whose manifest this one cannot see."""
    tree = file.format.parse(content)
    return any(
        line.endswith(SETUP_MARKER) for entry in file.entries for line in entry.commands(tree)
    )


def _with_ours(file: WantedEntries, old: bytes | None, before: bytes | None) -> bytes | None:
    def add(tree: SettingsTree) -> None:
        for entry in file.unwanted:
            entry.remove(tree, file.format.parse(before))
        for entry in file.entries:
            entry.add(tree)

    return file.format.rewrite(old, add)
