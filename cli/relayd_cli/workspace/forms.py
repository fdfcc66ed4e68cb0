"""This module holds the dialog in which a person writes a message or a task."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Button, Input, Label, Static, TextArea

from relayd_cli.workspace.dialogs import Dialog, describe_error

# It gets the button that was chosen and the text of each field, and says what was done.
SubmitForm = Callable[[str, dict[str, str]], Awaitable[str]]


class WritingDialog(Dialog[str]):
    """The dialog stays open until its text is stored, so that a mistake costs no typing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit", "Send"),
        # These have priority, so that keys which are typed ahead go to the next field.
        Binding("enter", "next_field", show=False, priority=True),
        Binding("tab", "app.focus_next", show=False, priority=True),
        Binding("shift+tab", "app.focus_previous", show=False, priority=True),
    ]

    def __init__(
        self, heading: str, lines: dict[str, str], buttons: list[str], submit: SubmitForm
    ) -> None:
        """`lines` are the one-line fields and their first text. Under them is the field `Text`."""
        super().__init__(heading)
        self._lines, self._buttons, self._submit = lines, buttons, submit
        self._busy = False

    def contents(self) -> ComposeResult:
        for label, text in self._lines.items():
            yield Horizontal(Label(label), Input(text, name=label, compact=True), classes="field")
        yield TextArea(compact=True, highlight_cursor_line=False)
        yield Static(f"Ctrl-S: {self._buttons[0]}", id="said")
        buttons = (Button(label, name=label, compact=True) for label in self._buttons)
        yield Horizontal(*buttons, classes="buttons")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_field" or isinstance(self.focused, Input)

    def action_next_field(self) -> None:
        self.focus_next()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.action_submit(event.button.name)

    def action_submit(self, button: str | None = None) -> None:
        if not self._busy:
            self._busy = True
            self._store(button or self._buttons[0])

    @work
    async def _store(self, button: str) -> None:
        typed = {str(each.name): each.value for each in self.query(Input)}
        typed["Text"] = self.query_one(TextArea).text
        try:
            self.dismiss(await self._submit(button, typed))
        except Exception as error:
            self.query_one("#said", Static).update(Text(describe_error(error), "red"))
            self._busy = False
