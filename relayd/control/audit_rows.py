"""This module folds the audit log for reading: a spell of watching is one row."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from relayd.control import audit
from relayd.store.node import Node

_WATCHING = ("peek", "list")
_LONGEST_PAUSE = timedelta(minutes=1)
_BATCH = 500
_MOST_READ = 20_000


@dataclass
class AuditRow:
    last: audit.Numbered
    first: audit.Numbered
    count: int = 1


def _spell_of(entry: audit.AuditEntry) -> tuple[str, ...] | None:
    """A request that a person was asked about always has its own row."""
    if entry.op not in _WATCHING or entry.decision not in ("allowed", "denied", "refused"):
        return None
    outcome = "shown" if entry.outcome == "started" else entry.outcome
    who = (entry.team, entry.sender, entry.key, entry.target, entry.answered_by)
    return None if entry.answered_by else (*who, entry.op, entry.text, entry.decision, outcome)


def _pause(earlier: audit.AuditEntry, later: audit.AuditEntry) -> timedelta:
    return datetime.fromisoformat(later.at) - datetime.fromisoformat(earlier.at)


def audit_rows(node: Node, wanted: audit.AuditFilter) -> tuple[list[AuditRow], int | None]:
    """Return the latest rows, newest first, and the `before` that gives older ones, if any."""
    rows: list[AuditRow] = []
    spells: dict[tuple[str, ...], AuditRow] = {}
    before = wanted.before
    for _ in range(_MOST_READ // _BATCH):
        batch = msgspec.structs.replace(wanted, before=before, limit=_BATCH)
        if not (found := audit.find(node, batch, by_parts=True)):
            return rows, None
        for entry in reversed(found):
            spell = None if wanted.entries else _spell_of(entry)
            row = spells.get(spell) if spell else None
            if row and _pause(entry, row.first) <= _LONGEST_PAUSE:
                row.first, row.count = entry, row.count + 1
            elif len(rows) == wanted.limit:
                return rows, entry.number + 1
            else:
                rows.append(AuditRow(entry, entry))
                if spell:
                    spells[spell] = rows[-1]
        before = found[0].number
    return rows, before
