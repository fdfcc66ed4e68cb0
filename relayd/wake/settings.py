"""This module defines the [wake] section of config.toml."""

from typing import Annotated

import msgspec

from relayd.common import config
from relayd.common.home import Home
from relayd_auth.errors import BadInput

Count = Annotated[int, msgspec.Meta(ge=1)]


class WakeSettings(config.ConfigSection, frozen=True):
    native: bool = True
    pane: bool = True
    seat_budget: Count = 100
    team_budget: Count = 400
    worker_budget: Count = 5000
    budget_window: str = "12h"

    def __post_init__(self) -> None:
        self.require_durations("budget_window")


def strict_settings(home: Home) -> WakeSettings:
    return config.section(home, "wake", WakeSettings)


def settings(home: Home) -> WakeSettings:
    """A file that cannot be read may have forbidden typing. Status names the fault."""
    try:
        return strict_settings(home)
    except BadInput:
        return WakeSettings(pane=False)
