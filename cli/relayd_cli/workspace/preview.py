"""The selected agent's screen. Each look is a peek, so it is under policy and in the audit log."""

import asyncio
import time
from collections.abc import Callable

from relayd.control.actions import Order, Peek
from relayd_cli.workspace.backend import Backend
from relayd_cli.workspace.board import Board
from relayd_cli.workspace.dialogs import in_words

SOONEST_S, LATEST_S = 2.0, 10.0
_PASSING_S = 0.3  # a row that the cursor only passes is not looked at


class Preview:
    def __init__(self, backend: Backend, board: Board, is_watched: Callable[[], bool]) -> None:
        self._backend, self._board, self._is_watched = backend, board, is_watched
        self._asked_at: dict[tuple[bytes, str], float] = {}

    async def follow(self, team: bytes, seat: str, *, local: bool) -> None:
        """Until cancelled. Another machine is not asked again once it asks a person, or refuses."""
        board, pause, last, approvals = self._board, SOONEST_S, None, []

        def waiting(words: str) -> None:
            approvals.append(words)
            board.show_detail(words)

        await asyncio.sleep(_PASSING_S)
        while not approvals:
            due = self._asked_at.get((team, seat), -LATEST_S) + pause
            if time.monotonic() < due or not self._is_watched():
                await asyncio.sleep(_PASSING_S)
                continue
            self._asked_at[team, seat] = time.monotonic()
            try:
                seen = await self._backend.control(team, Order(seat, Peek(colour=True)), waiting)
            except Exception as error:
                board.show_detail(in_words(error))
                if not local:
                    return
                pause = LATEST_S
                continue
            # A still screen is asked for less often, which spares the audit log.
            pause, last = min(pause * 1.5, LATEST_S) if seen.text == last else SOONEST_S, seen.text
            once = f"approved once, at {time.strftime('%H:%M:%S')}; v asks again"
            board.show_screen(seen.text or "", once if approvals else "live")
