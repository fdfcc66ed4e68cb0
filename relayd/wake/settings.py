"""The [wake] section of config.toml."""

from typing import Annotated

import msgspec

from relayd import config
from relayd.home import Home
from relayd.times import parse_duration
from relayd_auth.errors import BadInput

Count = Annotated[int, msgspec.Meta(ge=1)]


class Settings(config.Section, frozen=True):
    native: bool = True
    pane: bool = True
    seat_budget: Count = 100
    team_budget: Count = 400
    worker_budget: Count = 5000
    budget_window: str = "12h"


def strict_settings(home: Home) -> Settings:
    chosen = config.section(home, "wake", Settings)
    parse_duration(chosen.budget_window)
    return chosen


def settings(home: Home) -> Settings:
    """A file that cannot be read may have forbidden typing. Status names the fault."""
    try:
        return strict_settings(home)
    except BadInput:
        return Settings(pane=False)
