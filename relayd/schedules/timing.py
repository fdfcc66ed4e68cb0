"""This module reads the time zone and the time that a schedule is given."""

import re
from datetime import datetime, time, timedelta, tzinfo
from zoneinfo import available_timezones

import tzlocal

from relayd.common.dates import NAME_A_ZONE, named_zone
from relayd_auth.errors import BadInput

_FORMS = "Write it like 14:30, 'tomorrow 9:00', '2027-03-01 14:30' or 2027-03-01T14:30Z."
_NAMELESS = "The time zone here has no known name."
_LAST_YEAR = 2200


def zone_name(given: str | None) -> str | None:
    """The given zone, or else this process's. None is a machine's zone that has no name."""
    if given is None:
        try:
            name = tzlocal.get_localzone_name()
        except (LookupError, ValueError):
            raise BadInput(_NAMELESS, NAME_A_ZONE) from None
        # tzlocal passes over a TZ such as JST-9, and names the machine's own zone.
        now = datetime.now().astimezone()
        if now.astimezone(load_zone(name)).utcoffset() != now.utcoffset():
            raise BadInput(_NAMELESS, NAME_A_ZONE)
        return name
    known = {name.lower(): name for name in available_timezones()}
    return known.get(given.strip().lower(), given)


def load_zone(name: str | None) -> tzinfo:
    try:
        return tzlocal.get_localzone() if name is None else named_zone(name)
    except (LookupError, ValueError, OSError):
        raise BadInput("The time zone here cannot be read.", NAME_A_ZONE) from None


def parse_time(text: str, zone: tzinfo, now_ms: int) -> int:
    """Milliseconds. A time of day alone is the next such time."""
    try:
        moment = _read(text.strip().upper(), datetime.fromtimestamp(now_ms / 1000, zone))
    except ValueError:
        raise BadInput(f"{text!r} is not a time.", _FORMS) from None
    if moment.year > _LAST_YEAR:
        raise BadInput(f"{text!r} is after the year {_LAST_YEAR}.", "Check the year.")
    if (due_ms := round(moment.timestamp() * 1000)) <= now_ms:
        raise BadInput(
            f"The time {moment.isoformat(' ', 'seconds')} has passed.",
            "Give a later one, or send the message now.",
        )
    return due_ms


def _read(text: str, now: datetime) -> datetime:
    found = re.fullmatch(r"(?:(TODAY|TOMORROW) +)?([0-9]{1,2})((?::[0-9]{2}){1,2})", text)
    if found is None:
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo)
    moment = datetime.combine(now, time.fromisoformat(found[2].zfill(2) + found[3]), now.tzinfo)
    is_tomorrow = found[1] == "TOMORROW" if found[1] else moment.timestamp() <= now.timestamp()
    return moment + timedelta(days=is_tomorrow)
