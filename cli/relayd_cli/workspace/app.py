"""The workspace's one screen: its pages, its keys, and keeping them live."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel
from textual.widgets import DataTable, Footer, Static, Tab, Tabs

from relayd.home import Home
from relayd.status.model import SeatStatus
from relayd.tasks.model import CLAIMABLE
from relayd.tasks.views import Detail
from relayd.text import counted, inert, one_line
from relayd_auth.errors import RelaydError
from relayd_cli.workspace import flows
from relayd_cli.workspace.arranging import has_agent
from relayd_cli.workspace.backend import Backend
from relayd_cli.workspace.board import PAGES, Board
from relayd_cli.workspace.dialogs import in_words
from relayd_cli.workspace.preview import Preview
from relayd_cli.workspace.reading import Look, Reader
from relayd_cli.workspace.rows import Row, approval_row

_LOOK_EVERY_S = 1.0


class Workspace(App[None]):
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
        super().__init__()
        self.backend, self.team, self.cwd = Backend(home), team, cwd
        self.look, self.board = Look(), Board()
        self._reader, self._heading = Reader(), Static(id="heading")
        self._tabs = Tabs(*(Tab(page, id=page) for page in PAGES))
        self._tabs.can_focus = False
        self._requests: list[Row] = []
        self._preview = Preview(self.backend, self.board, lambda: len(self.screen_stack) == 1)
        self._previewed: object = None
        self._framed: object = None

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._tabs
        yield self.board
        yield Footer()

    async def on_mount(self) -> None:
        self.animation_level = "none"
        await self.read()
        self._keep_reading()
        self._watch_requests()
        self._attempt(flows.welcome(self))

    def tell(self, words: str, *, failed: bool = False) -> None:
        severity: SeverityLevel = "error" if failed else "information"
        self.notify(inert(words), severity=severity, timeout=12 if failed else 4, markup=False)

    async def read(self) -> None:
        self.look = await self.backend.store(lambda node: self._reader.look(node, self.team))
        self._draw()

    @work
    async def _keep_reading(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            try:
                await self.read()
            except Exception as error:
                self._framed = None
                self._heading.update(Text(one_line(in_words(error)), "red"))

    @work
    async def _watch_requests(self) -> None:
        while True:
            with suppress(RelaydError):  # the heading says when the daemon is down
                async for waiting in self.backend.approvals():
                    self._requests = [approval_row(each) for each in waiting]
                    self._draw()
            self._requests = []
            await asyncio.sleep(_LOOK_EVERY_S)

    @work
    async def _attempt(self, flow: Awaitable[None]) -> None:
        try:
            await flow
        except Exception as error:
            self.tell(in_words(error), failed=True)

    def _draw(self) -> None:
        look, page = self.look, self._tabs.active or "seats"
        self.board.show(page, self._requests if page == "approvals" else look.lists.get(page, []))
        self._aim_preview()
        framed = (look._replace(lists={}), len(self._requests), self._anyone_runs())
        if framed == self._framed:
            return
        self._framed = framed
        heading = Text.assemble(("relayd", "bold"), "  ", look.team_name or "no team")
        heading.append(f" on {look.node}", "dim")
        if not look.daemon_is_up:
            heading.append("   the daemon is down", "bold red")
        elif look.problems:
            heading.append(f"   {counted(look.problems, 'problem')}: see Fleet", "yellow")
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
        self._aim_preview()
        self.refresh_bindings()

    def on_data_table_row_selected(self, _: DataTable.RowSelected) -> None:
        if self.check_action("do", ("attach",)):
            self.action_do("attach")

    def _aim_preview(self, *, asked: bool = False) -> None:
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

    def _anyone_runs(self) -> bool:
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
            "view": seat is not None and seat.node != self.look.this_node,
            "assign": isinstance(subject, Detail) and subject.state in CLAIMABLE,
            "arrange": self._anyone_runs(),
            "team": len(self.look.teams) > 1,
            "up": not self.look.daemon_is_up,
        }
        return action != "do" or applies.get(str(parameters[0]), True)

    def action_do(self, what: str) -> None:
        row, teams = self.board.selected, self.look.teams
        match what, row and row.subject:
            case "attach" | "poke" | "stop", SeatStatus() as seat:
                flow = {"attach": flows.attach, "poke": flows.poke, "stop": flows.stop}[what]
                self._attempt(flow(self, seat))
            case "approve" | "deny", _ if row:
                self._attempt((flows.approve if what == "approve" else flows.deny)(self, row))
            case "assign", Detail() as task:
                self._attempt(flows.launch(self, task))
            case "launch", _:
                self._attempt(flows.launch(self, None))
            case "arrange", _:
                self._attempt(flows.arrange(self))
            case "view", _:
                self._aim_preview(asked=True)
            case "team", _:
                self.team = teams[(teams.index(self.look.team) + 1) % len(teams)]
                self._attempt(self.read())
            case "up", _:
                self._attempt(flows.start_daemon(self))

    def action_page(self, page: str) -> None:
        self._tabs.active = page
        self._draw()

    def action_turn(self, by: int) -> None:
        pages = list(PAGES)
        self.action_page(pages[(pages.index(self.board.page) + by) % len(pages)])

    def action_read_on(self, direction: int) -> None:
        self.board.scroll_detail(direction)
