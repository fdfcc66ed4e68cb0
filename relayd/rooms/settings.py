"""This module defines the [rooms] section of config.toml."""

from relayd.common import config
from relayd.common.home import Home
from relayd.common.times import parse_duration
from relayd_auth.errors import BadInput

MIN_IDLE_STOP_S = 1.0


class _RoomSettings(config.ConfigSection, frozen=True):
    idle_stop: str | float = "300s"


def idle_stop(home: Home) -> float | None:
    """How long an agent that a page launches may go unwatched, in seconds; None is for ever."""
    written = str(config.section(home, "rooms", _RoomSettings).idle_stop)
    if written.strip().lower() == "never":
        return None
    try:
        seconds = parse_duration(written)
    except BadInput:
        seconds = 0
    if seconds < MIN_IDLE_STOP_S:
        raise BadInput(
            f"{home.config}, under [rooms]: idle_stop cannot be {written!r}.",
            'Write a second or more, like "300s" or "1h", or "never".',
        )
    return seconds
