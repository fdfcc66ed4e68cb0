"""This module shows the selected agent's screen.

Each look is a peek, so it is under policy and in the audit log.
"""

import asyncio
import time
from collections.abc import Callable

from relayd.control.actions import ControlRequest, Peek
from relayd_cli.workspace.backend import WorkspaceBackend
from relayd_cli.workspace.board import Board
from relayd_cli.workspace.dialogs import describe_error

MIN_INTERVAL_S, MAX_INTERVAL_S = 2.0, 10.0
_DEBOUNCE_S = 0.3  # a row that the cursor only passes is not looked at


class ScreenPreview:
    def __init__(
        self, backend: WorkspaceBackend, board: Board, is_watched: Callable[[], bool]
    ) -> None:
        self._backend, self._board, self._is_watched = backend, board, is_watched
        self._asked_at: dict[tuple[bytes, str], float] = {}

    async def follow(self, team: bytes, seat: str, *, local: bool) -> None:
        """Until cancelled. Another machine is not asked again once it asks a person, or refuses."""
        board, pause, last, approvals = self._board, MIN_INTERVAL_S, None, []

        def waiting(words: str) -> None:
            approvals.append(words)
            board.show_detail(words)

        await asyncio.sleep(_DEBOUNCE_S)
        while not approvals:
            due = self._asked_at.get((team, seat), -MAX_INTERVAL_S) + pause
            if time.monotonic() < due or not self._is_watched():
                await asyncio.sleep(_DEBOUNCE_S)
                continue
            self._asked_at[team, seat] = time.monotonic()
            try:
                seen = await self._backend.control(
                    team, ControlRequest(seat, Peek(colour=True)), waiting
                )
            except Exception as error:
                board.show_detail(describe_error(error))
                if not local:
                    return
                pause = MAX_INTERVAL_S
                continue
            # A still screen is asked for less often, which spares the audit log.
            pause, last = (
                min(pause * 1.5, MAX_INTERVAL_S) if seen.text == last else MIN_INTERVAL_S,
                seen.text,
            )
            once = f"approved once, at {time.strftime('%H:%M:%S')}; v asks again"
            board.show_screen(seen.text or "", once if approvals else "live")
