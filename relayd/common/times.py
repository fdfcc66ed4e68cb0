"""This module parses and formats times and durations for people."""

import re
import time

from relayd_auth.errors import BadInput

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONGEST_S = 100 * 365 * 86400


def rfc3339(ms: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(ms // 1000)) + f".{ms % 1000:03}Z"


def local_time(moment: str) -> str:
    """An RFC 3339 time on this machine's clock. It names the zone, since text may travel."""
    from datetime import datetime  # a send imports this module, and never needs it

    try:
        seconds = datetime.fromisoformat(moment).timestamp()
    except ValueError:  # A wrong clock can give a year that Python does not take.
        return moment
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))


def parse_duration(text: str) -> float:
    """Seconds in `90`, `10m` or `1h30m`."""
    compact = text.lower().replace(" ", "")
    part = r"([0-9]+(?:\.[0-9]+)?)([smhdw]|$)"
    if re.fullmatch(f"(?:{part})+", compact):
        seconds = sum(float(n) * _SECONDS[unit or "s"] for n, unit in re.findall(part, compact))
        if seconds <= _LONGEST_S:
            return seconds
    raise BadInput(f"{text!r} is not a duration.", "Write it like 30s, 10m, 1h or 7d.")


def format_age(seconds: float) -> str:
    for unit in ("d", "h", "m"):
        if seconds >= _SECONDS[unit]:
            return f"{int(seconds // _SECONDS[unit])}{unit} ago"
    return f"{max(0, int(seconds))}s ago"


def format_since(moment: str | None) -> str:
    """How long ago an RFC 3339 time was."""
    from datetime import datetime  # a send imports this module, and never needs it

    return (
        format_age(time.time() - datetime.fromisoformat(moment).timestamp()) if moment else "never"
    )
