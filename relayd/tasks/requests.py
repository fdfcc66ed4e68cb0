"""These types say what each task operation takes, whether by command, HTTP, MCP or page."""

from typing import Annotated

import msgspec
from msgspec import Meta

from relayd.common import schema_types
from relayd.tasks.model import MAX_ITEMS, MAX_TEXT, MAX_TITLE, PlainMove, Priority

CONFIRM_TIMEOUT_S = 30
FETCH_TIMEOUT_S = 60

Title = Annotated[str, schema_types.max_characters(MAX_TITLE, least=1)]
LongText = Annotated[str, schema_types.max_characters(MAX_TEXT)]
StringList = Annotated[list[str], schema_types.max_items(MAX_ITEMS)]
Backlog = Annotated[bool, Meta(description="Keep it back for now.")]
Confirm = Annotated[bool, Meta(description="Wait until reachable machines agree.")]
MoveReason = Annotated[LongText, Meta(description="Why, or how.")]
RemovedDependencies = Annotated[StringList, Meta(description="Dependencies to remove.")]


class TaskContent(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """These fields can be given both when a task is added and when it is edited."""

    description: LongText | None = None
    acceptance: Annotated[LongText | None, Meta(description="How to tell that it is done.")] = None
    scope: Annotated[StringList | None, Meta(description="The paths that it touches.")] = None
    priority: Priority | None = None
    assignee: Annotated[str | None, Meta(description="A seat, or an @tag.")] = None
    after: Annotated[StringList, Meta(description="Tasks that must be done first.")] = []


class Edit(TaskContent, kw_only=True):
    """What is left out stays as it is. An empty assignee or tag clears it."""

    title: Title | None = None
    tag: str | None = None
    not_after: RemovedDependencies = []

    @classmethod
    def of(cls, request: object) -> "Edit":
        """Take the fields of an edit from a request that may have others and lack some."""
        names = (name for name in Edit.__struct_fields__ if hasattr(request, name))
        return Edit(**{name: getattr(request, name) for name in names})


class ClaimRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A claim is made at once, and may then wait for other nodes to confirm it."""

    confirm: Confirm = False
    timeout: Annotated[float, Meta(ge=0, le=3600)] = CONFIRM_TIMEOUT_S


class TaskFetchRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A fetch waits for the commits that are not on this node yet."""

    timeout: Annotated[float, Meta(ge=0, le=86_400)] = FETCH_TIMEOUT_S


class NoteRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A note records progress, and changes nothing else."""

    text: LongText
    attach: schema_types.Uploads = []


class MoveRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A move changes a task's state."""

    move: PlainMove
    note: MoveReason = ""
