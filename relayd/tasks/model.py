"""What a task is made of, and the one table of how its state may change."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from relayd_sync.events import Hash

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
    "reopen": (("done", "cancelled"), "ready"),
}
# The moves that need nothing but a task, each in words.
PlainMove = Literal["done", "block", "unblock", "release", "cancel", "reopen", "ready", "shelve"]
MOVES_BY_HAND: dict[PlainMove, str] = {
    "done": "Finish a task.",
    "block": "Keep a task, and say that it cannot go on.",
    "unblock": "Go on with a task that was blocked.",
    "release": "Let go of a task, with no handover.",
    "cancel": "Close a task that will not be done.",
    "reopen": "Make a done or cancelled task ready again.",
    "ready": "Take a task out of the backlog.",
    "shelve": "Put a task into the backlog.",
}

MAX_TITLE = 200
MAX_TEXT = 20_000
MAX_ITEMS = 100
DEFAULT_PRIORITY = 2

Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Line = Annotated[str, Meta(max_length=1000)]
Lines = Annotated[tuple[Line, ...], Meta(max_length=MAX_ITEMS)]
Priority = Annotated[int, Meta(ge=0, le=4, description="0 is the most urgent.")]
Ids = Annotated[tuple[Hash, ...], Meta(max_length=MAX_ITEMS)]


class Fields(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """In an edit, None leaves a field as it is."""

    title: Annotated[str, Meta(min_length=1, max_length=MAX_TITLE)] | None = None
    description: Text | None = None
    acceptance: Text | None = None
    scope: Lines | None = None
    priority: Priority | None = None
    audience: Annotated[str, Meta(max_length=65)] | None = None  # a seat's name, @tag, or empty


class Handover(msgspec.Struct, frozen=True, kw_only=True):
    state: Annotated[str, Meta(max_length=MAX_TEXT, description="Where the work stands.")]
    next_action: Annotated[str, Meta(max_length=MAX_TEXT, description="What to do first.")]
    files: Lines = ()
    decisions: Lines = ()
    questions: Lines = ()
    verified: Annotated[str, Meta(max_length=MAX_TEXT, description="How it was checked.")] = ""
    branch: Line | None = None
    commit: Line | None = None
