"""This module shows a list, and beside or below it the whole of its selected row."""

from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll
from textual.message import Message
from textual.widgets import DataTable, Static

from relayd.common.text import one_line
from relayd_cli.workspace.rows import BoardRow


class BoardPage(NamedTuple):
    columns: tuple[str, ...]
    if_empty: str


PAGES = {
    "seats": BoardPage(
        ("Seat", "Node", "State", "Harness", "Unread", "Tags"),
        "No seats yet. Press n to launch an agent.",
    ),
    "fleet": BoardPage(
        ("Node", "Role", "Contact", "Link"), "No team yet. Press n to launch an agent."
    ),
    "mail": BoardPage(("New", "Sent", "From", "To", "Subject"), "No mail yet. Press w to write."),
    "tasks": BoardPage(
        ("Task", "Pri", "State", "Holder", "Title"), "No open tasks. Press + to add one."
    ),
    "handovers": BoardPage(
        ("At", "By", "Task", "Next action"), "No open task has been handed over."
    ),
    "approvals": BoardPage(("Until", "From", "Asks to", "Seat", "Text"), "No request is waiting."),
    "history": BoardPage(
        ("Seat", "Harness", "Started", "Ended", "Outcome"), "No agent has run on this machine yet."
    ),
    "attention": BoardPage(("Since", "Kind", "What"), "Nothing is waiting for you."),
}


class Board(Container):
    class Moved(Message):
        """Another row is selected, or the selected one has changed."""

    def __init__(self) -> None:
        super().__init__()
        self.page = "seats"
        self.selected: BoardRow | None = None
        self._rows: list[BoardRow] = []
        self._drawn: object = None
        self._selected_keys: dict[str, str] = {}  # each page's selected key
        self._table: DataTable[Text] = DataTable(
            cursor_type="row", cursor_foreground_priority="renderable"
        )
        self._detail = Static()
        self._frame = VerticalScroll(self._detail, can_focus=False)

    def compose(self) -> ComposeResult:
        yield self._table
        yield self._frame

    def preselect(self, page: str, key: str) -> None:
        self._selected_keys[page] = key

    def show(self, page: str, rows: list[BoardRow]) -> None:
        """The selection stays with its row, wherever that moves."""
        keys, table = [row.key for row in rows], self._table
        place = self._selected_keys.get(page, "")
        stays = table.cursor_row if page == self.page else 0
        index = keys.index(place) if place in keys else max(0, min(stays, len(rows) - 1))
        with table.prevent(DataTable.RowHighlighted):
            if (page, [r.cells for r in rows]) != self._drawn:
                self._drawn = (page, [row.cells for row in rows])
                table.clear(columns=True)
                # Measured here: the table measures only when idle, after it has drawn.
                for at, label in enumerate(PAGES[page].columns):
                    widths = [len(label), *(row.cells[at].cell_len for row in rows)]
                    table.add_column(label, width=max(widths))
                table.add_rows(row.cells for row in rows)
            table.move_cursor(row=index)
        turned, self.page, self._rows = page != self.page or not self._rows, page, rows
        self._select(rows[index] if rows else None, anew=turned)

    def on_data_table_row_highlighted(self) -> None:
        if self._rows:
            self._select(self._rows[self._table.cursor_row])

    def _select(self, row: BoardRow | None, *, anew: bool = False) -> None:
        before, self.selected = self.selected, row
        if row:
            self._selected_keys[self.page] = row.key
        if anew or (row and row.key) != (before and before.key):
            self.show_detail()
            self._frame.scroll_home(animate=False)
        elif row == before:
            return
        elif not self._frame.has_class("screen"):
            self.show_detail()
        self.post_message(self.Moved())

    def show_detail(self, note: str = "") -> None:
        row = self.selected
        text = row.detail if row else Text(PAGES[self.page].if_empty, "dim")
        self._put(text + Text(f"\n{note}", "yellow") if note else text, "", is_screen=False)

    def show_screen(self, ansi: str, note: str) -> None:
        """Lines are cut and not wrapped, and the end is shown, where an agent's prompt is."""
        at_end = self._frame.is_vertical_scroll_end or not self._frame.has_class("screen")
        self._put(Text.from_ansi(ansi), note, is_screen=True)
        if at_end:
            self._frame.scroll_end(animate=False)

    def _put(self, text: Text, note: str, *, is_screen: bool) -> None:
        self._frame.set_class(is_screen, "screen")
        self._frame.border_title = Text(one_line(self.selected.title)) if self.selected else None
        self._frame.border_subtitle = Text(note) if note else None
        self._detail.update(text)

    def scroll_detail(self, direction: int) -> None:
        self._frame.scroll_relative(
            y=direction * max(1, self._frame.size.height - 2), animate=False
        )
