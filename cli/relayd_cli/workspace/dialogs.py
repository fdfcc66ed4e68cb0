"""This module holds the questions that the workspace asks.

Escape leaves each one, and does nothing.
"""

from collections.abc import Awaitable, Callable
from typing import ClassVar, TypeVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Select, Static

from relayd.common.text import escape_controls, one_line
from relayd.control.prepare_launch import LaunchChoice, LaunchDefaults
from relayd_sync.storage.database import explain

T = TypeVar("T")


def describe_error(error: Exception) -> str:
    """One that relayd cannot explain is a bug, and is raised again."""
    if (why := explain(error)) is None:
        raise error
    return escape_controls(f"{why.cause} {why.next_step}".strip())


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self._heading = one_line(heading)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = Text(self._heading)
            box.border_subtitle = "Tab moves, Enter chooses, Esc cancels"
            yield from self.contents()

    def contents(self) -> ComposeResult:
        raise NotImplementedError


class ChoiceDialog(Dialog[str]):
    """The first answer has the focus, so it must be the harmless one."""

    AUTO_FOCUS = "Button"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "app.focus_previous"),
        Binding("right", "app.focus_next"),
        Binding("down,pagedown", "page(1)"),
        Binding("up,pageup", "page(-1)"),
    ]

    def __init__(self, heading: str, text: Text, *answers: str) -> None:
        super().__init__(heading)
        self._text, self._answers = text, answers

    def contents(self) -> ComposeResult:
        yield VerticalScroll(Static(self._text), can_focus=False)
        buttons = (Button(answer, name=answer, compact=True) for answer in self._answers)
        yield Horizontal(*buttons, classes="buttons")

    def action_page(self, direction: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=5 * direction, animate=False)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)


class TextDialog(Dialog[str]):
    def __init__(self, heading: str, question: str, text: str = "") -> None:
        super().__init__(heading)
        self._question, self._text = question, text

    def contents(self) -> ComposeResult:
        yield Static(Text(escape_controls(self._question)), classes="question")
        yield Input(self._text, compact=True, select_on_focus=False)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class LaunchDialog(Dialog[str]):
    """The dialog stays open until the agent runs, so that a mistake costs no typing."""

    def __init__(
        self,
        offer: LaunchDefaults,
        task: str | None,
        launch: Callable[[LaunchChoice], Awaitable[str]],
    ) -> None:
        super().__init__("Launch an agent")
        self._offer, self._for_task, self._launch = offer, task, launch
        self._suggested, self._busy = offer.seat_for(offer.agents[0].name), False

    def contents(self) -> ComposeResult:
        offer = self._offer
        agents = [
            (Text.assemble(one_line(a.name), "  ", (one_line(a.description), "dim")), a.name)
            for a in offer.agents
        ]
        fields: dict[str, Widget] = {
            "Folder": Input(offer.folder, id="folder", compact=True),
            "Team": Input(offer.team, id="team", compact=True, disabled=bool(self._for_task)),
            "Agent": Select(agents, id="agent", allow_blank=False, compact=True),
            "Seat": Input(self._suggested, id="seat", compact=True),
        }
        if self._for_task:
            fields["Task"] = Static(Text(one_line(self._for_task)))
            places = [
                ("The project's folder", False),
                ("A Git worktree and branch of its own", True),
            ]
            fields["In"] = Select(places, id="worktree", allow_blank=False, compact=True)
        conversations = [("A new conversation", False), ("The seat's last conversation", True)]
        fields |= {
            "Prompt": Input(placeholder="none", id="prompt", compact=True),
            "Model": Input(placeholder="the agent's default", id="model", compact=True),
            "Start": Select(conversations, id="resume", allow_blank=False, compact=True),
        }
        for label, field in fields.items():
            yield Horizontal(Label(label), field, classes="field")
        yield Static("A new folder or team is made. Git is not needed.", id="said")
        yield Horizontal(Button("Launch", compact=True), classes="buttons")

    @on(Select.Changed, "#agent")
    def _suggest_seat(self, event: Select.Changed) -> None:
        seat = self.query_one("#seat", Input)
        if seat.value == self._suggested:
            seat.value = self._suggested = self._offer.seat_for(str(event.value))

    @on(Input.Submitted)
    @on(Button.Pressed)
    def _submit(self) -> None:
        if not self._busy:
            self._busy = True
            self._start()

    @work
    async def _start(self) -> None:
        typed = {each.id: each.value for each in self.query(Input)}
        chosen = {each.id: each.value for each in self.query(Select)}
        agent, worktree = chosen["agent"], bool(chosen.get("worktree"))
        choice = LaunchChoice(
            *(typed["folder"], typed["team"], str(agent), typed["seat"], worktree),
            prompt=typed["prompt"].strip() or None,
            model=typed["model"].strip() or None,
            resume=bool(chosen["resume"]),
        )
        said = self.query_one("#said", Static)
        said.update("Starting…")
        try:
            self.dismiss(await self._launch(choice))
        except Exception as error:
            said.update(Text(describe_error(error), "red"))
            self._busy = False
