"""This module holds the workspace's one screen: its pages, its keys, and keeping them live."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import DataTable, Footer, Static, Tab, Tabs

from relayd.common.home import Home
from relayd.common.text import one_line, pluralize
from relayd.mail.messages import MessageHeader
from relayd.status.model import SeatStatus
from relayd.tasks.model import CLAIMABLE
from relayd.tasks.views import Detail
from relayd_auth.errors import RelaydError
from relayd_cli.workspace import flows, writing
from relayd_cli.workspace.arrange_panes import has_agent
from relayd_cli.workspace.base import WorkspaceBase
from relayd_cli.workspace.board import PAGES
from relayd_cli.workspace.dialogs import describe_error
from relayd_cli.workspace.preview import ScreenPreview
from relayd_cli.workspace.rows import BoardRow, approval_row
from relayd_cli.workspace.view_state import ViewStateReader

_REFRESH_INTERVAL_S = 1.0


class WorkspaceApp(WorkspaceBase):
    CSS_PATH = "workspace.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "do('attach')", "Attach"),
        Binding("v", "do('view')", "View"),
        Binding("p", "do('poke')", "Poke"),
        Binding("s", "do('stop')", "Stop"),
        Binding("y", "do('approve')", "Approve"),
        Binding("d", "do('deny')", "Deny"),
        Binding("l", "do('assign')", "Launch for task"),
        Binding("o", "do('read')", "Read"),
        Binding("r", "do('reply')", "Reply"),
        Binding("w", "do('write')", "Write"),
        Binding("plus", "do('add_task')", "Add task"),
        Binding("n", "do('launch')", "New"),
        Binding("g", "do('arrange')", "Arrange"),
        Binding("t", "do('team')", "Team"),
        Binding("u", "do('up')", "Start daemon"),
        Binding("q", "quit", "Quit"),
        *(Binding(str(n), f"page('{page}')", show=False) for n, page in enumerate(PAGES, 1)),
        Binding("right,tab", "turn(1)", show=False, priority=True),
        Binding("left,shift+tab", "turn(-1)", show=False, priority=True),
        Binding("pagedown,space", "read_on(1)", show=False, priority=True),
        Binding("pageup", "read_on(-1)", show=False, priority=True),
    ]

    def __init__(self, home: Home, team: bytes | None, cwd: str) -> None:
        super().__init__(home, team, cwd)
        self._reader, self._heading = ViewStateReader(), Static(id="heading")
        self._tabs = Tabs(*(Tab(page, id=page) for page in PAGES))
        self._tabs.can_focus = False
        self._requests: list[BoardRow] = []
        self._preview = ScreenPreview(self.backend, self.board, lambda: len(self.screen_stack) == 1)
        self._previewed: object = None
        self._drawn_heading: object = None

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._tabs
        yield self.board
        yield Footer()

    async def on_mount(self) -> None:
        self.animation_level = "none"
        await self.read()
        self._refresh_periodically()
        self._watch_requests()
        self._run_flow(flows.welcome(self))

    async def read(self) -> None:
        self.look = await self.backend.store(lambda node: self._reader.look(node, self.team))
        self._draw()

    @work
    async def _refresh_periodically(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_INTERVAL_S)
            try:
                await self.read()
            except Exception as error:
                self._drawn_heading = None
                self._heading.update(Text(one_line(describe_error(error)), "red"))

    @work
    async def _watch_requests(self) -> None:
        while True:
            with suppress(RelaydError):  # the heading says when the daemon is down
                async for waiting in self.backend.approvals():
                    self._requests = [approval_row(each) for each in waiting]
                    self._draw()
            self._requests = []
            await asyncio.sleep(_REFRESH_INTERVAL_S)

    @work
    async def _run_flow(self, flow: Awaitable[None]) -> None:
        try:
            await flow
        except Exception as error:
            self.show_message(describe_error(error), failed=True)

    def _draw(self) -> None:
        look, page = self.look, self._tabs.active or "seats"
        self.board.show(page, self._requests if page == "approvals" else look.lists.get(page, []))
        self._update_preview()
        framed = (look._replace(lists={}), len(self._requests), self._any_agent_running())
        if framed == self._drawn_heading:
            return
        self._drawn_heading = framed
        heading = Text.assemble(("relayd", "bold"), "  ", look.team_name or "no team")
        heading.append(f" on {look.node}", "dim")
        if not look.daemon_is_up:
            heading.append("   the daemon is down", "bold red")
        if look.waiting:
            key = list(PAGES).index("attention") + 1
            count = f"   {pluralize(len(look.waiting), 'item')} for you (press {key}): "
            heading.append(count, "bold yellow").append(look.waiting[0], "yellow")
        heading.no_wrap, heading.overflow = True, "ellipsis"
        self._heading.update(heading)
        for number, tab in enumerate(self._tabs.query(Tab), 1):
            label = Text.assemble((f"{number} ", "dim"), str(tab.id).capitalize())
            if tab.id == "approvals" and self._requests:
                label.append(f" ({len(self._requests)})", "bold yellow")
            tab.label = label
        self.refresh_bindings()

    def on_tabs_tab_activated(self) -> None:
        self._draw()

    def on_board_moved(self) -> None:
        self._update_preview()
        self.refresh_bindings()

    def on_data_table_row_selected(self, _: DataTable.RowSelected) -> None:
        for what in ("attach", "read"):
            if self.check_action("do", (what,)):
                self.action_do(what)

    def _update_preview(self, *, asked: bool = False) -> None:
        """Another machine's policy is not known here, so it is not asked until the user says so."""
        seat, team = self._agent(), self.look.team
        previewed = seat and (team, seat.name, seat.node)
        if previewed == self._previewed and not asked:
            return
        self._previewed = previewed
        self.workers.cancel_group(self, "preview")
        local = seat is not None and seat.node == self.look.this_node
        if seat and team and (local or asked):
            self.run_worker(self._preview.follow(team, seat.name, local=local), group="preview")
        self.board.show_detail(
            "Press v to see its screen." if seat and not (local or asked) else ""
        )

    def _agent(self) -> SeatStatus | None:
        subject = self.board.selected and self.board.selected.subject
        return subject if isinstance(subject, SeatStatus) and has_agent(subject) else None

    def _any_agent_running(self) -> bool:
        seats = (row.subject for row in self.look.lists.get("seats", []))
        return any(isinstance(seat, SeatStatus) and has_agent(seat) for seat in seats)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Only the keys that apply are offered, and none while a question is open."""
        if action in ("do", "page", "turn", "read_on") and len(self.screen_stack) > 1:
            return False
        row, seat = self.board.selected, self._agent()
        subject = row.subject if row else None
        applies = {
            **dict.fromkeys(("attach", "poke", "stop"), seat is not None),
            **dict.fromkeys(("approve", "deny"), bool(row) and self.board.page == "approvals"),
            **dict.fromkeys(("read", "reply"), isinstance(subject, MessageHeader)),
            "write": bool(self.look.team) and self.board.page in ("seats", "mail"),
            "add_task": bool(self.look.team) and self.board.page == "tasks",
            "view": seat is not None and seat.node != self.look.this_node,
            "assign": isinstance(subject, Detail) and subject.state in CLAIMABLE,
            "arrange": self._any_agent_running(),
            "team": len(self.look.teams) > 1,
            "up": not self.look.daemon_is_up,
        }
        return action != "do" or applies.get(str(parameters[0]), True)

    def action_do(self, what: str) -> None:
        row, teams = self.board.selected, self.look.teams
        match what, row and row.subject:
            case "attach" | "poke" | "stop", SeatStatus() as seat:
                flow = {"attach": flows.attach, "poke": flows.poke, "stop": flows.stop}[what]
                self._run_flow(flow(self, seat))
            case "approve" | "deny", _ if row:
                self._run_flow((flows.approve if what == "approve" else flows.deny)(self, row))
            case "assign", Detail() as task:
                self._run_flow(flows.launch(self, task))
            case "read" | "reply", MessageHeader() as message:
                self._run_flow((writing.read if what == "read" else writing.reply)(self, message))
            case "write", chosen:
                to = chosen.name if isinstance(chosen, SeatStatus) else ""
                self._run_flow(writing.write(self, to))
            case "add_task", _:
                self._run_flow(writing.add_task(self))
            case "launch", _:
                self._run_flow(flows.launch(self, None))
            case "arrange", _:
                self._run_flow(flows.arrange(self))
            case "view", _:
                self._update_preview(asked=True)
            case "team", _:
                self.team = teams[(teams.index(self.look.team) + 1) % len(teams)]
                self._run_flow(self.read())
            case "up", _:
                self._run_flow(flows.start_daemon(self))

    def action_page(self, page: str) -> None:
        self._tabs.active = page
        self._draw()

    def action_turn(self, by: int) -> None:
        pages = list(PAGES)
        self.action_page(pages[(pages.index(self.board.page) + by) % len(pages)])

    def action_read_on(self, direction: int) -> None:
        self.board.scroll_detail(direction)
