"""This module writes the report as text that fits one screen, however much has happened."""

from datetime import datetime

from relayd.common.names import SHORT_ID
from relayd.common.text import escape_controls
from relayd.status.report import FleetReport, ReportItem

SCREEN_ITEMS = 16  # with the headings and a prompt, they fill 24 lines


def format_report(report: FleetReport, width: int, most: int = SCREEN_ITEMS) -> str:
    """The sections share `most` lines evenly, and 0 shows every item. So does a width of 0."""
    sections = report.sections()
    turns = sorted(
        (index, order, name)
        for order, (name, section) in enumerate(sections.items())
        for index in range(len(section.items))
    )
    taken = [name for *_, name in turns[: most or None]]
    has_teams = len({item.team for each in sections.values() for item in each.items}) > 1
    lines = [f"Since {_local(report.since):%a %d %b %H:%M}"]
    for name, section in sections.items():
        shown = section.items[: taken.count(name)]
        more = section.count - len(shown)
        rest = f" ({more:,} more than shown)" if more else ""
        lines.append(f"{name}: {section.count:,}{rest}")
        lines += (_fit(_line(item, has_teams), width) for item in shown)
    return "\n".join(lines)


def _local(moment: str) -> datetime:
    return datetime.fromisoformat(moment).astimezone()


def _line(item: ReportItem, has_teams: bool) -> str:
    parts = (f"[{item.team}]" * has_teams, (item.id or "")[:SHORT_ID], item.text)
    return escape_controls(f"  {_local(item.at):%a %H:%M} {' '.join(filter(None, parts))}")


def _fit(line: str, width: int) -> str:
    return line[: width - 1] + "…" if 0 < width < len(line) else line
