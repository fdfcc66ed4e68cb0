"""This module defines what `erase` answers, and words it."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from relayd.common.names import SHORT_ID
from relayd.common.text import one_line

ErasableKind = Literal["message", "post", "note", "handover"]


class ErasureReport(msgspec.Struct, kw_only=True):
    id: str
    kind: ErasableKind
    confirmed: list[str]  # the nodes whose homes no longer hold it, but for backups
    unconfirmed: list[str]
    backups: list[str]  # the paths of this node's that hold it
    backups_elsewhere: dict[str, list[str]]  # by node, the names of those that did as it confirmed
    warnings: list[str]


def report_lines(report: ErasureReport) -> Iterator[str]:
    short = report.id[:SHORT_ID]
    yield f"Erased the {report.kind} {short}."
    if report.confirmed:
        yield f"Confirmed by: {', '.join(report.confirmed)}."
    if report.unconfirmed:
        yield f"Not yet confirmed by: {', '.join(report.unconfirmed)}."
        yield f"Each erases it when it next syncs. Erase {short} again to see who has."
    if report.backups:
        yield "These backups still hold it. Make a new one with `relayd backup`, and delete them:"
        yield from (f"  {path}" for path in report.backups)
    for node, names in report.backups_elsewhere.items():
        yield f"Backups on {node} held it when that confirmed: {one_line(', '.join(names))}."
    yield from report.warnings
    yield "If it was a credential, revoke it: whoever has read it may have a copy."
