"""This module reads the owner's settings: `config.toml` in the home.

Each feature reads its own section.
"""

from typing import Any, TypeVar

import msgspec

from relayd.common.home import Home
from relayd.common.names import suggest
from relayd.common.parsing import decode_toml
from relayd.common.times import parse_duration
from relayd_auth.errors import BadInput

T = TypeVar("T")

SECTIONS = (
    "agent",
    "backup",
    "files",
    "harness",
    "links",
    "notify",
    "rooms",
    "tasks",
    "terminal",
    "wake",
    "worktree",
)


class ConfigSection(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt setting is an error, not a default."""

    def require_durations(self, *names: str) -> None:
        """Called from `__post_init__`, so that the error names the file and the section."""
        for name in names:
            try:
                parse_duration(getattr(self, name))
            except BadInput as error:
                said = f"{name}: {error.cause} {error.next_step}"
                raise ValueError(said.removesuffix(".")) from None


def section(home: Home, name: str, kind: type[T]) -> T:
    """Read anew each time, so that an edit needs no restart."""
    try:
        return msgspec.convert(_read(home).get(name, {}), kind)
    except msgspec.ValidationError as error:
        raise BadInput(f"{home.config}, under [{name}]: {error}.", "Correct that file.") from None


def _read(home: Home) -> dict[str, Any]:
    try:
        with open(home.config, encoding="utf-8-sig") as file:
            settings = decode_toml(file.read(), dict[str, Any])
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise BadInput(f"{home.config} is not TOML in UTF-8: {error}.", "Correct it.") from None
    for name in settings.keys() - SECTIONS:
        raise BadInput(
            f"{home.config} has an unknown section, [{name}].",
            suggest(name.lower(), SECTIONS) or f"The sections are: {', '.join(SECTIONS)}.",
        )
    return settings
