"""This module gives a cron expression the meaning that it has in a crontab.

apscheduler finds the matching dates. It numbers weekdays from Monday, wants both day fields to
match, and repeats a time that the clocks repeat, so it is given plain numbers and no time zone.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from relayd_auth.errors import BadInput

_FORM = "Give minute, hour, day of month, month and day of week, such as '0 9 * * mon-fri'."
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)
_SEARCHED = timedelta(days=41 * 366)  # 29 February can take 40 years to meet a weekday again


class _CronField(NamedTuple):
    name: str
    first: int
    last: int
    words: str = ""

    def number(self, text: str) -> int:
        if text in (words := self.words.split()):
            return self.first + words.index(text)
        if re.fullmatch("[0-9]{1,2}", text) and self.first <= int(text) <= self.last:
            return int(text)
        raise BadInput(
            f"In the cron expression, {text!r} is no {self.name}: "
            f"that goes from {self.first} to {self.last}.",
            _FORM,
        )

    def values(self, text: str) -> set[int]:
        return {value for part in text.split(",") for value in self._range(part)}

    def _range(self, part: str) -> range:
        found = re.fullmatch(r"(?:\*|(\w+)-(\w+))(?:/0?([1-9][0-9]?))?", part)
        if found is None:
            return range(self.number(part), self.number(part) + 1)
        first, last = map(self.number, found.group(1, 2)) if found[1] else (self.first, self.last)
        if self is _WEEKDAY and first > last == 0:  # as in fri-sun
            last = 7
        if first > last:
            raise BadInput(
                f"In the cron expression, the range {part!r} runs backwards.",
                "Write it as two ranges with a comma between them.",
            )
        return range(first, last + 1, int(found[3] or 1))


_WEEKDAY = _CronField("day of the week", 0, 7, "sun mon tue wed thu fri sat")
_FIELDS = (
    _CronField("minute", 0, 59),
    _CronField("hour", 0, 23),
    _CronField("day of the month", 1, 31),
    _CronField("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _WEEKDAY,
)


class Cron:
    """This is a parsed expression, read on the clocks of one time zone."""

    def __init__(self, expression: str, zone: tzinfo) -> None:
        text = expression.strip().lower()
        parts = _SHORTHANDS.get(text, text).split()
        if len(parts) != len(_FIELDS):
            raise BadInput(f"The cron expression {expression!r} does not have five fields.", _FORM)
        *others, weekdays = (field.values(p) for field, p in zip(_FIELDS, parts, strict=True))
        self._minute, self._hour, day, self._month, weekday = (
            ",".join(map(str, sorted(values)))
            for values in (*others, {(each - 1) % 7 for each in weekdays})
        )
        needs_both = parts[2].startswith("*") or parts[4].startswith("*")
        self._days = [(day, weekday)] if needs_both else [(day, "*"), ("*", weekday)]
        self._is_hourly = len(others[1]) == 24
        self._expression, self._zone = expression, zone

    def next_ms(self, after_ms: int) -> int:
        after = datetime.fromtimestamp(after_ms // 1000, UTC)
        # Near a change of the clocks, an earlier reading can be a later moment.
        shift = abs(self._reading(after + _DAY) - self._reading(after - _DAY) - 2 * _DAY)
        found: list[datetime] = []
        enough = None
        for reading in self._matches(self._reading(after) - shift):
            if enough and reading > enough:
                break
            found += (moment for moment in self._moments(reading) if moment > after)
            if found and not enough:
                enough = reading + shift
        if not found:
            raise BadInput(
                f"The cron expression {self._expression!r} matches no date.",
                "Check its day and month.",
            )
        return round(min(found).timestamp() * 1000)

    def _reading(self, moment: datetime) -> datetime:
        """What the zone's clocks show, labelled as UTC so that it has no gaps or repeats."""
        return moment.astimezone(self._zone).replace(tzinfo=UTC, fold=0)

    def _matches(self, start: datetime) -> Iterator[datetime]:
        shared = {"minute": self._minute, "hour": self._hour, "month": self._month}
        trigger = OrTrigger(
            [
                CronTrigger(
                    day=day, day_of_week=weekday, end_date=start + _SEARCHED, timezone=UTC, **shared
                )
                for day, weekday in self._days
            ]
        )
        while reading := trigger.get_next_fire_time(None, start):
            yield reading
            start = reading + _MINUTE

    def _moments(self, reading: datetime) -> list[datetime]:
        """A time of day comes once when the clocks change; an hourly one follows the real hours."""
        both = (reading.replace(tzinfo=self._zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        real = [moment for moment in both if self._reading(moment) == reading]
        if self._is_hourly:
            return real
        return real[:1] or self._moments(reading + _MINUTE)
