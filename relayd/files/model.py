"""This module defines an attachment as it is shown."""

from typing import Literal

import msgspec

from relayd.common.text import format_size, one_line


class AttachmentInfo(msgspec.Struct, omit_defaults=True):
    """This is an attachment as it is shown, with its state on this node."""

    name: str
    size: int
    sha256: str
    state: Literal["here", "coming", "gone"]
    received: int | None = None  # bytes so far, while it is coming
    reason: str | None = None  # why it is not here

    @property
    def progress(self) -> str:
        share = f", {100 * self.received // max(self.size, 1)}%" if self.received else ""
        reason = f": {self.reason.removesuffix('.')}" if self.reason else ""
        return one_line(f"{self.state}{share}{reason}")

    def __str__(self) -> str:
        return f"{self.name} ({format_size(self.size)}, {self.progress})"
