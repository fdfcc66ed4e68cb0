"""This module says how much of an answer a harness passes on to its model."""

import json
from typing import NamedTuple

from relayd.harness_api.harness import Harness

PAGE_BYTES = 24_000
_PAGE_LINES = 1_500


class PageSize(NamedTuple):
    """This is the room for a text. Bytes are counted as JSON, the form that some harnesses cut."""

    bytes: int = PAGE_BYTES
    lines: int = _PAGE_LINES

    @classmethod
    def of(cls, harness: Harness | None) -> "PageSize":
        return cls(harness.page_bytes, harness.page_lines) if harness else cls()

    def after(self, text: str) -> "PageSize":
        """Return the room that is left after this text and a line break."""
        size = len(json.dumps(text, ensure_ascii=False).encode(errors="replace"))
        return PageSize(self.bytes - size, self.lines - text.count("\n") - 1)

    def holds(self, text: str) -> bool:
        return min(self.after(text)) >= 0

    def less_remarks(self) -> "PageSize":
        """Leave room for a heading, and for the words on how to get the rest."""
        return PageSize(self.bytes - 600, self.lines - 10)
