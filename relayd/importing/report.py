"""This module reports what an import did, or would do."""

from collections import Counter

import msgspec

from relayd.common.text import one_line, pluralize
from relayd.importing.records import ImportNote

_MAX_LISTED_PER_KIND = 200


class TeamImportReport(msgspec.Struct):
    name: str
    created: bool
    imported: int = 0
    unread: int = 0  # of those imported, by at least one recipient
    already_here: int = 0
    newly_read: int = 0  # of those already here, read or acknowledged at the source since
    seats_added: list[str] = []
    projects_added: list[str] = []


class ImportReport(msgspec.Struct):
    tool: str
    source: str
    teams: list[TeamImportReport] = []
    skipped: int = 0
    notes: list[ImportNote] = []


class ImportNotes:
    """Each note is said once. Past a limit they are only counted, so that memory stays bounded."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._kept: dict[ImportNote, None] = {}

    def add(self, note: ImportNote) -> None:
        if note not in self._kept:
            self.counts[note.kind] += 1
            if self.counts[note.kind] <= _MAX_LISTED_PER_KIND:
                self._kept[note] = None

    def listed(self) -> list[ImportNote]:
        more = [
            ImportNote(kind, f"And {self.counts[kind] - _MAX_LISTED_PER_KIND:,} more of this kind.")
            for kind in sorted({note.kind for note in self._kept})
            if self.counts[kind] > _MAX_LISTED_PER_KIND
        ]
        # A path need not be UTF-8, and JSON must be.
        kept = [ImportNote(note.kind, printable(note.text)) for note in self._kept]
        return sorted([*kept, *more], key=lambda note: note.kind)


def printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def describe(report: ImportReport) -> str:
    lines = [f"From {report.tool} in {report.source}:"]
    for team in report.teams:
        lines.append(
            f"{team.name}{' (a new team)' * team.created}: "
            f"{pluralize(team.imported, 'new message')}, {team.unread:,} of them unread; "
            f"{team.already_here:,} already here, {team.newly_read:,} of them read since"
        )
        added = {"seats": team.seats_added, "projects": team.projects_added}
        lines += [f"  new {what}: {', '.join(names)}" for what, names in added.items() if names]
    if report.skipped:
        lines.append(f"{pluralize(report.skipped, 'item')} skipped")
    lines += [f"! {note.kind}: {one_line(note.text)}" for note in report.notes]
    return "\n".join(lines)
