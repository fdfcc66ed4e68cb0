"""Every interface finds and lists attachments through these, which check who is calling."""

from typing import Annotated, NamedTuple

import msgspec

from relayd.common.names import SHORT_ID, id_range, require_unique
from relayd.common.schema_types import Request
from relayd.features import FILES_OF_TASKS
from relayd.files.attachments import Attachment, attachments_of
from relayd.files.model import AttachmentInfo
from relayd.files.states import describe
from relayd.seats.caller import Caller, team_of
from relayd.store.node import Node
from relayd.store.payloads import load_registered
from relayd_auth.errors import BadInput, NotFound
from relayd_sync.files.reference import FileRef


class FileListRequest(Request, kw_only=True):
    limit: Annotated[int, msgspec.Meta(ge=0, le=2**62, description="The last N; 0 is all.")] = 50


class ListedFile(AttachmentInfo, kw_only=True):
    id: str  # of the message, post or task step that it is attached to
    node: str  # that sent it


class FoundFiles(NamedTuple):
    """These are attachments of one event, or of one task."""

    team: bytes
    attachments: list[Attachment]

    def only(self) -> Attachment:
        if len(self.attachments) > 1:
            raise BadInput(
                f"That has {len(self.attachments)} files.", f"Name one: {_names(self.attachments)}."
            )
        return self.attachments[0]


def find_files(node: Node, caller: Caller, prefix: str, name: str | None = None) -> FoundFiles:
    """All that an event names, or the one of that name. A free caller may look in any team."""
    is_fixed = caller.team_is_fixed or (caller.team and caller.team != caller.inherited[0])
    within = team_of(node, caller).id if is_fixed else None
    rows = node.db.rows(
        "SELECT DISTINCT pos, team FROM events CROSS JOIN attachments USING (pos)"
        " WHERE id BETWEEN ?1 AND ?2 AND (?3 IS NULL OR team = ?3) LIMIT 2",
        *id_range(prefix, "message"),
        within,
    )
    found = [FoundFiles(team, attachments_of(node, pos)) for pos, team in rows]
    found = found or load_registered(FILES_OF_TASKS)(node, prefix, within)
    missing = NotFound(
        f"No message or task {prefix!r} on this node has a file.",
        "`relayd file list` shows those that do; `relayd sync` fetches mail that has not arrived.",
    )
    team, every = require_unique(found, "message", prefix, missing)
    if name is None:
        return FoundFiles(team, every)
    exact = [each for each in every if each.name == name]
    if named := exact or [each for each in every if each.name.casefold() == name.casefold()]:
        return FoundFiles(team, named[:1])
    raise NotFound(f"{prefix[:SHORT_ID]} has no file {name!r}.", f"It has: {_names(every)}.")


def _names(attachments: list[Attachment]) -> str:
    return ", ".join(each.name for each in attachments)


def list_files(node: Node, caller: Caller, request: FileListRequest) -> list[ListedFile]:
    """The team's last attachments, in the order in which they reached this node."""
    team = team_of(node, caller)
    newest_first = node.db.rows(
        "SELECT id, a.author, name, sha256, size, chunks_hash"
        " FROM attachments a CROSS JOIN events USING (pos)"
        " WHERE +a.team = ? ORDER BY a.pos DESC, number DESC LIMIT ?",
        *(team.id, request.limit or -1),
    )
    return [
        ListedFile(
            **msgspec.structs.asdict(describe(node, Attachment(name, FileRef(*file)))),
            id=event.hex(),
            node=team.node_name(author),
        )
        for event, author, name, *file in reversed(newest_first)
    ]
