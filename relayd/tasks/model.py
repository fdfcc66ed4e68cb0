"""This module defines what a task is made of, and the one table of how its state may change."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from relayd_sync.storage.events import Hash, Key

State = Literal["backlog", "ready", "active", "blocked", "handed_over", "done", "cancelled"]
Move = Literal[
    "ready",
    "shelve",
    "claim",
    "block",
    "unblock",
    "release",
    "abandon",
    "handover",
    "done",
    "cancel",
    "reopen",
]

HELD: tuple[State, ...] = ("active", "blocked")
CLAIMABLE: tuple[State, ...] = ("ready", "handed_over")
CLOSED: tuple[State, ...] = ("done", "cancelled")
OPEN: tuple[State, ...] = ("backlog", *CLAIMABLE, *HELD)
# Each move: the states that it may start from, and the one that it leads to.
TRANSITIONS: dict[Move, tuple[tuple[State, ...], State]] = {
    "ready": (("backlog",), "ready"),
    "shelve": (CLAIMABLE, "backlog"),
    "claim": (CLAIMABLE, "active"),
    "block": (("active",), "blocked"),
    "unblock": (("blocked",), "active"),
    "release": (HELD, "ready"),
    "abandon": (HELD, "ready"),  # the holder's node says that its agent has ended
    "handover": (HELD, "handed_over"),
    "done": (OPEN, "done"),
    "cancel": (OPEN, "cancelled"),
    "reopen": (CLOSED, "ready"),
}
# The moves that need nothing but a task, each in words.
PlainMove = Literal["done", "block", "unblock", "release", "cancel", "reopen", "ready", "shelve"]
MANUAL_MOVES: dict[PlainMove, str] = {
    "done": "Finish a task.",
    "block": "Mark a task as blocked, and keep holding it.",
    "unblock": "Resume a blocked task.",
    "release": "Release a task, with no handover.",
    "cancel": "Close a task that will not be done.",
    "reopen": "Make a done or cancelled task ready again.",
    "ready": "Take a task out of the backlog.",
    "shelve": "Put a task into the backlog.",
}

MAX_TITLE = 200
MAX_TEXT = 20_000
MAX_ITEMS = 100
DEFAULT_PRIORITY = 2

BoundedText = Annotated[str, Meta(max_length=MAX_TEXT)]
BoundedLine = Annotated[str, Meta(max_length=1000)]
BoundedLines = Annotated[tuple[BoundedLine, ...], Meta(max_length=MAX_ITEMS)]
Priority = Annotated[int, Meta(ge=0, le=4, description="0 is the most urgent.")]
EventIds = Annotated[tuple[Hash, ...], Meta(max_length=MAX_ITEMS)]


class TaskFields(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """In an edit, None leaves a field as it is."""

    title: Annotated[str, Meta(min_length=1, max_length=MAX_TITLE)] | None = None
    description: BoundedText | None = None
    acceptance: BoundedText | None = None
    scope: BoundedLines | None = None
    priority: Priority | None = None
    audience: Annotated[str, Meta(max_length=65)] | None = None  # a seat's name, @tag, or empty
    # It goes with an audience whose name alone could mean another seat, as a person's does.
    mailbox: tuple[Annotated[str, Meta(max_length=65)], Key] | None = None

    def given(self) -> dict[str, Any]:
        """The values that it sets, with any mailbox as the audience."""
        values = {n: v for n, v in msgspec.structs.asdict(self).items() if v is not None}
        if mailbox := values.pop("mailbox", None):
            values["audience"] = mailbox_audience(*mailbox)
        return values


def mailbox_audience(name: str, node: bytes) -> str:
    return f"{name} {node.hex()}"


class Handover(msgspec.Struct, frozen=True, kw_only=True):
    state: Annotated[str, Meta(max_length=MAX_TEXT, description="Where the work stands.")]
    next_action: Annotated[str, Meta(max_length=MAX_TEXT, description="What to do first.")]
    files: BoundedLines = ()
    decisions: BoundedLines = ()
    questions: BoundedLines = ()
    verified: Annotated[str, Meta(max_length=MAX_TEXT, description="How it was checked.")] = ""
    branch: BoundedLine | None = None
    commit: BoundedLine | None = None
