"""This module reads the `[files]` section of the owner's settings."""

import re

from relayd.common import config
from relayd.common.home import Home
from relayd_auth.errors import BadInput

_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]+)?) ?(?:([kmgt])(i?))?b?")


class FileSettings(config.ConfigSection, frozen=True):
    quota: int | str = "10GiB"
    min_free: int | str | None = None  # By default it depends on the disk's size.
    max_age: str = "30d"
    attach_from: tuple[str, ...] = ()  # folders that agents may attach from, beside their own

    def __post_init__(self) -> None:
        self.require_durations("max_age")
        for folder in self.attach_from:
            if not folder.startswith(("/", "~")):
                raise ValueError(f"{folder!r} in attach_from must start with / or ~")
        try:
            parse_size(self.quota)
            parse_size(self.min_free or 0)
        except BadInput as error:
            raise ValueError(f"{error.cause} {error.next_step}".removesuffix(".")) from None


def file_settings(home: Home) -> FileSettings:
    return config.section(home, "files", FileSettings)


def parse_size(size: int | str) -> int:
    """Bytes in `4096`, `500MB` or `10GiB`."""
    found = _SIZE.fullmatch(str(size).strip().lower())
    if not found:
        raise BadInput(f"{size!r} is not a size.", 'Write it like "500MB" or "10GiB".')
    number, prefix, is_binary = found.groups()
    return int(float(number) * (1024 if is_binary else 1000) ** " kmgt".index(prefix or " "))
