"""Dates as people type them."""

import re
from datetime import datetime, timedelta

from relayd.times import parse_duration
from relayd_auth.errors import BadInput

_FORMS = "Write it like 2026-09-01, 2026/9/1, 2026-09-01T14:30, yesterday or 7d."
_DAYS_BACK = {"today": 0, "yesterday": 1}


def parse_moment(text: str, now_ms: int) -> int:
    """Milliseconds. A day stands for its start, in this machine's time zone."""
    if re.fullmatch(r"([0-9.]+[smhdw])+", text, re.IGNORECASE):
        return now_ms - round(parse_duration(text) * 1000)
    try:
        return round(_read(text, now_ms).timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        raise BadInput(f"{text!r} is not a date.", _FORMS) from None


def _read(text: str, now_ms: int) -> datetime:
    if (back := _DAYS_BACK.get(text.lower())) is not None:
        day = datetime.fromtimestamp(now_ms / 1000) - timedelta(days=back)
        return datetime(day.year, day.month, day.day)
    if found := re.fullmatch(r"(\d{4})[-/.年](\d\d?)(?:[-/.月](\d\d?)日?|月)?", text):
        return datetime(int(found[1]), int(found[2]), int(found[3] or 1))
    if found := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})", text):
        first, second, year = map(int, found.groups())
        month, day_of_month = sorted((first, second))
        if month and month < day_of_month <= 12:
            raise BadInput(
                f"The date {text} is ambiguous: either number could be the month.",
                f"Write {year}-{first:02}-{second:02} or {year}-{second:02}-{first:02}.",
            )
        return datetime(year, month, day_of_month)
    if re.fullmatch(r"\d\d?([-/.]\d\d?){1,2}", text):
        raise BadInput(f"The date {text} is ambiguous without a four-digit year.", _FORMS)
    return datetime.fromisoformat(text.upper())
