"""This module holds the part of the workspace that its flows use."""

from textual.app import App
from textual.notifications import SeverityLevel

from relayd.common.home import Home
from relayd.common.text import escape_controls
from relayd_cli.workspace.backend import WorkspaceBackend
from relayd_cli.workspace.board import Board
from relayd_cli.workspace.view_state import ViewState


class WorkspaceBase(App[None]):
    """This is the workspace's state, without the layout and keys that `WorkspaceApp` adds."""

    def __init__(self, home: Home, team: bytes | None, cwd: str) -> None:
        super().__init__()
        self.backend, self.team, self.cwd = WorkspaceBackend(home), team, cwd
        self.look, self.board = ViewState(), Board()

    def show_message(self, words: str, *, failed: bool = False) -> None:
        severity: SeverityLevel = "error" if failed else "information"
        self.notify(
            escape_controls(words), severity=severity, timeout=12 if failed else 4, markup=False
        )

    async def read(self) -> None:
        """Read the store again, and redraw."""
        raise NotImplementedError

    def action_page(self, page: str) -> None:
        raise NotImplementedError
