"""This module hands out, in parts, an answer that its tool could not fit on one page."""

import os
from bisect import bisect_left

from relayd_api.mcp.page_size import PageSize
from relayd_api.mcp.results import ToolResult
from relayd_auth.errors import NotFound

_KEPT = 16


class LongAnswers:
    """These are the parts that one session has yet to fetch."""

    def __init__(self) -> None:
        self._rests: dict[str, ToolResult] = {}

    def first_part(self, answer: ToolResult, size: PageSize) -> ToolResult:
        """Whatever follows from delivering the answer waits for its last part."""
        text, room = answer.text, size.less_remarks()
        if size.holds(text):
            return answer
        end = bisect_left(range(room.bytes), True, key=lambda n: not room.holds(text[: n + 1]))
        end = text.rfind("\n", end // 2, end) + 1 or end
        # A peer's line that is cut in two stays quoted, so that it cannot pass for relayd's words.
        quote = "" if text[end - 1] == "\n" else "> "
        part = os.urandom(4).hex()
        self._rests[part] = answer._replace(text=quote + text[end:])
        for old in list(self._rests)[:-_KEPT]:
            del self._rests[old]
        more = f'This answer goes on; call `next_part` with id="{part}".'
        return ToolResult("\n".join([text[:end].removesuffix("\n"), more]))

    def rest(self, part: str) -> ToolResult:
        if part not in self._rests:
            raise NotFound(
                "That part is no longer kept.",
                "Mail that was in it is still unread. Call the tool that reads it again.",
            )
        return self._rests[part]
