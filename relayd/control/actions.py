"""This module defines what can be asked for, and what comes of it.

Each is typed data; none holds a command line.
"""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, cast

import msgspec
from msgspec import Meta

from relayd.common import next_steps
from relayd.common.names import SHORT_ID, parse_name, require_canonical
from relayd.common.schema_types import about, max_characters
from relayd.common.text import require_text
from relayd_auth.errors import BadInput, TooLarge

MAX_POKE = 2000
MAX_PROMPT = 10_000
MAX_ANSWER = 8000
MAX_SCROLLBACK = 2000
MAX_KEYS = 20
MAX_TIMEOUT_S = 3600
MAX_IDLE_STOP_S = 100 * 365 * 86400
DEFAULT_TIMEOUT_S = 120.0
_MODEL = r"[A-Za-z0-9][A-Za-z0-9._:/@+\[\]-]{0,199}"

Verdict = Literal["allow", "deny", "answer"]
ListKind = Literal["agents", "history", "worktrees"]
S = TypeVar("S", bound=msgspec.Struct)
ApprovalTimeout = Annotated[
    float, Meta(ge=0, le=MAX_TIMEOUT_S, description="Seconds to wait for approval.")
]


class ControlAction(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="op", forbid_unknown_fields=True
):
    """A field that this release does not know is refused, since no approver would see it."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Take the action's fields from a caller's options, which may have others and lack some."""
        return cls(**{name: given[name] for name in cls.__struct_fields__ if name in given})

    @property
    def op(self) -> str:
        return str(self.__struct_config__.tag)

    def check(self) -> None:
        pass

    def describe(self) -> str:
        """All that an approval covers, beside the sender and the target."""
        raise NotImplementedError


class Peek(ControlAction, frozen=True, tag="peek"):
    scrollback: Annotated[int, Meta(ge=0, description="Also this many earlier lines.")] = 0
    colour: bool = False

    def check(self) -> None:
        if self.scrollback > MAX_SCROLLBACK:
            raise TooLarge(
                f"A peek takes at most {MAX_SCROLLBACK} lines of scrollback.", "Ask for fewer."
            )

    def describe(self) -> str:
        return (
            f"the screen and {self.scrollback} lines before it" if self.scrollback else "the screen"
        )


class Poke(ControlAction, frozen=True, tag="poke"):
    text: Annotated[str, max_characters(MAX_POKE, least=1)]

    def check(self) -> None:
        require_text(self.text, "text", characters=MAX_POKE)
        if not self.text.strip():
            raise BadInput("The text is empty.", ("Give a text", next_steps.PRESS_KEYS, "."))

    def describe(self) -> str:
        return self.text


class Keys(ControlAction, frozen=True, tag="keys"):
    keys: Annotated[tuple[str, ...], Meta(extra_json_schema={"minItems": 1, "maxItems": MAX_KEYS})]

    def check(self) -> None:
        from relayd.terminals import require_keys

        if not 0 < len(self.keys) <= MAX_KEYS:
            raise BadInput(f"Give from 1 to {MAX_KEYS} keys.", "Write them like Down,Enter.")
        require_keys(self.keys)

    def describe(self) -> str:
        return " ".join(self.keys)


class Spawn(ControlAction, frozen=True, tag="spawn", omit_defaults=True):
    """A field with `about` is also an option of the command, and an argument in HTTP and MCP.

    Unset fields are not sent, so that a release that lacks one still takes the other requests.
    """

    agent: str
    # A project is named by its path, or by its folder's name.
    project: Annotated[
        str | None, about("Which of the team's projects there, if it has several.", "NAME")
    ] = None
    room: Annotated[str | None, Meta(description="The full id of a room for it to join.")] = None
    idle_stop: Annotated[float | None, Meta(description="Seconds that it may go unwatched.")] = None
    task: Annotated[str | None, about("A ready task for it to hold.", "ID")] = None
    worktree: Annotated[bool, about("Give that task its own Git worktree and branch.")] = False
    base: Annotated[str | None, about("Its first commit; by default your HEAD.", "REV")] = None
    prompt: Annotated[str | None, about("Its first prompt.")] = None
    model: Annotated[str | None, about("A model, as that agent names it.", "NAME")] = None
    resume: Annotated[bool, about("Resume the seat's last conversation, in its folder.")] = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return super().of({**given, "agent": parse_name(given["agent"], "agent")})

    def check(self) -> None:
        require_canonical(self.agent, "agent")
        require_text(self.project or "", "project", characters=1000)
        if self.room is not None and not re.fullmatch("[0-9a-f]{64}", self.room):
            raise BadInput("That is not a room's full id.", "`relayd room list --json` shows it.")
        if self.task is not None and not re.fullmatch("[0-9a-fA-F]{1,64}", self.task):
            raise BadInput("That is not a task's id.", (next_steps.LIST_TASKS, " shows them."))
        if self.worktree and not self.task:
            raise BadInput("A worktree is for one task.", "Name it with --task ID.")
        if self.base is not None and not self.worktree:
            raise BadInput("A base is where a worktree starts.", "Add --worktree.")
        if self.base is not None and not (self.base.isprintable() and 0 < len(self.base) <= 250):
            raise BadInput("That is not a Git revision.", "Name a branch, a tag or a commit.")
        if self.resume and self.worktree:
            raise BadInput("A conversation resumes in its own folder.", "Leave out the worktree.")
        if self.prompt is not None:
            require_text(self.prompt, "prompt", characters=MAX_PROMPT)
            if not self.prompt.strip():
                raise BadInput("The prompt is empty.", "Give a text, or leave it out.")
        if self.model is not None and not re.fullmatch(_MODEL, self.model):
            raise BadInput(
                "That is not a model's name.",
                "Start with a letter or digit, and use up to 200 of those and . _ - : / @ + [ ].",
            )
        if self.idle_stop is not None and not (self.room and 0 < self.idle_stop <= MAX_IDLE_STOP_S):
            raise BadInput(
                "An idle stop needs a room, and a time above 0 and within 100 years.",
                "Give both, or leave it out.",
            )

    def describe(self) -> str:
        words = self.agent + (f" in {self.project}" if self.project else "")
        if self.task:
            words += f", for the task {self.task[:SHORT_ID]}" + " in a worktree" * self.worktree
        if self.base:
            words += f", from its latest work or else {self.base}"
        if self.room:
            words += f", into the room {self.room[:SHORT_ID]}"
        if self.idle_stop:
            words += f", until no browser has watched it for {self.idle_stop:g} s"
        if self.resume:
            words += ", resuming the seat's last conversation"
        if self.model:
            words += f", with the model {self.model}"
        return words + (f", with this prompt:\n{self.prompt}" if self.prompt else "")


class Stop(ControlAction, frozen=True, tag="stop"):
    force: Annotated[bool, about("Kill it, and what it has started.")] = False

    def describe(self) -> str:
        return "by force" if self.force else "gracefully"


class Answer(ControlAction, frozen=True, tag="answer"):
    """This is a person's answer to one prompt of an agent, as that person was shown it."""

    id: Annotated[str, Meta(pattern="^[0-9a-f]{12,64}$")]
    digest: str
    verdict: Verdict
    text: str = ""

    def check(self) -> None:
        require_text(self.text, "text", characters=MAX_ANSWER)

    def describe(self) -> str:
        return f"{self.verdict} {self.id}" + (f": {self.text}" if self.text else "")


class Approve(Answer, frozen=True, tag="approve"):
    """This is an answer to a control request, which takes another right."""


class Listing(ControlAction, frozen=True, tag="list"):
    """This asks a node for one of its lists, and acts on no agent."""

    kind: ListKind
    seat: str | None = None
    since_ms: Annotated[int, Meta(ge=0, le=2**45)] = 0
    limit: Annotated[int, Meta(ge=0, le=2**62)] = 0

    def describe(self) -> str:
        return self.kind


AnyAction = Peek | Poke | Keys | Spawn | Stop


def with_fields_of(
    action: type[ControlAction], omit: tuple[str, ...] = ()
) -> Callable[[type[S]], type[S]]:
    """Add an action's fields to an HTTP body or a tool's arguments; `action.of` reads them back.

    Inheriting would not do, since that brings the `op` tag too.
    """

    def extend(base: type[S]) -> type[S]:
        fields = [
            (field.name, field.type, field.default)
            for field in msgspec.structs.fields(action)
            if field.name not in (*omit, *base.__struct_fields__)
        ]
        made = msgspec.defstruct(
            base.__name__, fields, bases=(base,), module=base.__module__, kw_only=True
        )
        return cast(type[S], made)

    return extend


class ControlRequest(msgspec.Struct, frozen=True):
    target: str  # a seat's address; for a spawn, the new seat's name
    action: AnyAction
    node: str | None = None  # for a spawn; by default this one
    timeout: float = DEFAULT_TIMEOUT_S
    generation: int | None = None  # to act only on the agent that the caller has seen


class WireRequest(msgspec.Struct, frozen=True):
    sender: str  # a seat of the asking node, as that node claims
    target: str
    generation: int  # of the target's latest binding when this was asked; 0 if it has had none
    timeout: ApprovalTimeout
    action: AnyAction | Answer | Approve | Listing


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
    waiting_for: str | None = None  # what holds up an agent that was spawned
    request: str = ""  # its id in the audit log there; release 0.1 does not say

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
