"""This module parses dates as people type them."""

import re
from datetime import datetime, timedelta, tzinfo

from relayd.common.times import parse_duration
from relayd_auth.errors import BadInput

_FORMS = "Write it like 2026-09-01, 2026/9/1, 2026-09-01T14:30, 22:00, yesterday or 7d."
NAME_A_ZONE = "Give a time zone such as Europe/Paris or UTC."
_DAYS_BACK = {"today": 0, "yesterday": 1}


def parse_date(text: str, now_ms: int, timezone: str | None = None) -> int:
    """Milliseconds. A day stands for its start, in the named time zone or else this machine's."""
    text = text.strip()
    if re.fullmatch(r"([0-9.]+ *[smhdw] *)+", text, re.IGNORECASE):
        return now_ms - round(parse_duration(text) * 1000)
    zone = named_zone(timezone) if timezone else None
    try:
        moment = _read(text, datetime.fromtimestamp(now_ms / 1000, zone).replace(tzinfo=None))
        return round(moment.replace(tzinfo=moment.tzinfo or zone).timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        raise BadInput(f"{text!r} is not a date.", _FORMS) from None


def named_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo  # few commands need it

    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise BadInput(f"This machine knows no time zone {name!r}.", NAME_A_ZONE) from None


def parse_since(text: str | None, now_ms: int) -> int:
    """Milliseconds, and 0 for no limit. Every `--since` of a list is read by this."""
    if text is None:
        return 0
    if (moment := parse_date(text, now_ms)) > now_ms:
        raise BadInput(f"{text!r} is in the future.", "Give a past time, or one such as 12h.")
    return max(moment, 1)


def _read(text: str, now: datetime) -> datetime:
    if (back := _DAYS_BACK.get(text.lower())) is not None:
        day = now - timedelta(days=back)
        return datetime(day.year, day.month, day.day)
    if found := re.fullmatch(r"(\d\d?):(\d\d)", text):  # the last time that a clock showed it
        today = datetime(now.year, now.month, now.day, int(found[1]), int(found[2]))
        return today - timedelta(days=today > now)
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
