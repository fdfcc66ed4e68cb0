"""What can be asked for, and what comes of it. Each is typed data; none holds a command line."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from relayd.names import SHORT_ID, parse_name, require_canonical
from relayd.text import require_text
from relayd_auth.errors import BadInput, TooLarge

OPERATIONS = ("peek", "poke", "keys", "spawn", "stop")
MAX_POKE = 2000
MAX_SCROLLBACK = 2000
MAX_KEYS = 20
MAX_TIMEOUT_S = 3600
MAX_IDLE_STOP_S = 100 * 365 * 86400
DEFAULT_TIMEOUT_S = 120.0


class Action(msgspec.Struct, frozen=True, kw_only=True, tag_field="op", forbid_unknown_fields=True):
    """A field that this release does not know is refused, since no approver would see it."""

    @property
    def op(self) -> str:
        return str(self.__struct_config__.tag)

    def check(self) -> None:
        pass

    def in_words(self) -> str:
        """All that an approval covers, beside the sender and the target."""
        raise NotImplementedError


class Peek(Action, frozen=True, tag="peek"):
    scrollback: Annotated[int, Meta(ge=0)] = 0
    colour: bool = False

    def check(self) -> None:
        if self.scrollback > MAX_SCROLLBACK:
            raise TooLarge(
                f"A peek takes at most {MAX_SCROLLBACK} lines of scrollback.", "Ask for fewer."
            )

    def in_words(self) -> str:
        return (
            f"the screen and {self.scrollback} lines before it" if self.scrollback else "the screen"
        )


class Poke(Action, frozen=True, tag="poke"):
    text: str

    def check(self) -> None:
        require_text(self.text, "text", characters=MAX_POKE)
        if not self.text.strip():
            raise BadInput("The text is empty.", "Give a text, or press keys with --keys.")

    def in_words(self) -> str:
        return self.text


class Keys(Action, frozen=True, tag="keys"):
    keys: tuple[str, ...]

    def check(self) -> None:
        from relayd.wake.terminals import require_keys

        if not 0 < len(self.keys) <= MAX_KEYS:
            raise BadInput(f"Give from 1 to {MAX_KEYS} keys.", "Write them like Down,Enter.")
        require_keys(self.keys)

    def in_words(self) -> str:
        return " ".join(self.keys)


class Spawn(Action, frozen=True, tag="spawn"):
    agent: str
    project: str | None = None  # the path or folder name of one of the team's projects there
    room: str | None = None  # the full id, in hex, of a room for it to join
    idle_stop: float | None = None  # seconds with no browser on that room, after which it stops
    task: str | None = None  # the id, or its start, of a task for it to hold
    worktree: bool = False  # it works in that task's own Git worktree

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From a caller's options, which may hold others and lack some."""
        fields = {name: given[name] for name in cls.__struct_fields__ if name in given}
        fields["agent"] = parse_name(given["agent"], "agent")
        return cls(**fields)

    def check(self) -> None:
        require_canonical(self.agent, "agent")
        require_text(self.project or "", "project", characters=1000)
        if self.room is not None and not re.fullmatch("[0-9a-f]{64}", self.room):
            raise BadInput("That is not a room's full id.", "`relayd room list --json` shows it.")
        if self.task is not None and not re.fullmatch("[0-9a-fA-F]{1,64}", self.task):
            raise BadInput("That is not a task's id.", "`relayd task list` shows them.")
        if self.worktree and not self.task:
            raise BadInput("A worktree is for one task.", "Name it with --task ID.")
        if self.idle_stop is not None and not (self.room and 0 < self.idle_stop <= MAX_IDLE_STOP_S):
            raise BadInput(
                "An idle stop needs a room, and a time above 0 and within 100 years.",
                "Give both, or leave it out.",
            )

    def in_words(self) -> str:
        words = self.agent + (f" in {self.project}" if self.project else "")
        if self.task:
            words += f", for the task {self.task[:SHORT_ID]}" + " in a worktree" * self.worktree
        if self.room:
            words += f", into the room {self.room[:SHORT_ID]}"
        if self.idle_stop:
            words += f", until no browser has watched it for {self.idle_stop:g} s"
        return words


class Stop(Action, frozen=True, tag="stop"):
    force: bool = False

    def in_words(self) -> str:
        return "by force" if self.force else "gracefully"


AnyAction = Peek | Poke | Keys | Spawn | Stop


class Order(msgspec.Struct, frozen=True):
    target: str  # a seat's address; for a spawn, the new seat's name
    action: AnyAction
    node: str | None = None  # for a spawn; by default this one
    timeout: float = DEFAULT_TIMEOUT_S
    generation: int | None = None  # to act only on the agent that the caller has seen


class Request(msgspec.Struct, frozen=True):
    sender: str  # a seat of the asking node, by that node's word
    target: str
    generation: int  # of the target's latest binding when this was asked; 0 if it has had none
    timeout: Annotated[float, Meta(ge=0, le=MAX_TIMEOUT_S)]
    action: AnyAction


class Result(msgspec.Struct, kw_only=True):
    outcome: Literal["shown", "taken", "waiting", "pressed", "spawned", "stopped", "unconfirmed"]
    reason: str = ""
    op: str = ""
    seat: str = ""
    node: str = ""
    source: Literal["screen", "transcript"] | None = None
    text: str | None = None
    pid: int | None = None
    pane: str | None = None
    process_gone: bool | None = None
    pane_gone: bool | None = None  # None if it had none, or that could not be seen
    binding_released: bool | None = None

    def __str__(self) -> str:
        said = {True: "yes", False: "no", None: "not known"}
        facts = [self.reason] if self.reason else []
        if self.process_gone is not None:
            facts += [
                f"process gone: {said[self.process_gone]}",
                *([f"pane gone: {said[self.pane_gone]}"] if self.pane else []),
                f"binding released: {said[self.binding_released]}",
            ]
        return f"{self.seat}@{self.node}: {self.outcome} ({'; '.join(facts)})."
