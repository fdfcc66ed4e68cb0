"""These events record a task's commits, and ask for more of them when a bundle does not fit."""

from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from relayd.files.attachments import Attachment, check_attachments, register
from relayd.seats.events import require_seat_name
from relayd.store.node import Node
from relayd.store.payloads import Payload
from relayd.tasks.diffs import Diffstat
from relayd.tasks.model import BoundedLine
from relayd_sync.storage.events import Hash, Key
from relayd_sync.storage.log import LogEntry

MAX_COMMITS = 300

Commit = Annotated[str, Meta(pattern=r"\A(?:[0-9a-f]{40}|[0-9a-f]{64})\Z")]
Commits = Annotated[tuple[Commit, ...], Meta(max_length=MAX_COMMITS)]
WorkKind = Literal["base", "done", "handover", "checkpoint"]

TABLES = ("task_work", "bundle_requests", "bundle_answers")
SCHEMA = """
CREATE TABLE task_work (
    pos INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, task BLOB NOT NULL, team BLOB NOT NULL,
    author BLOB NOT NULL, at_ms INTEGER NOT NULL,
    depth INTEGER NOT NULL,  -- of its claim, or -1 for a base
    number INTEGER NOT NULL, record BLOB NOT NULL
);
CREATE INDEX task_work_in_order ON task_work (task, depth, number, id);
CREATE INDEX task_work_by_author ON task_work (team, author, at_ms);
CREATE TABLE bundle_requests (
    id BLOB PRIMARY KEY, team BLOB NOT NULL, work BLOB NOT NULL, asker BLOB NOT NULL,
    asked BLOB NOT NULL, answered INTEGER NOT NULL, request BLOB NOT NULL
);
CREATE INDEX bundle_requests_open ON bundle_requests (asked) WHERE NOT answered;
CREATE TABLE bundle_answers (
    id BLOB PRIMARY KEY, team BLOB NOT NULL, work BLOB NOT NULL, answer BLOB NOT NULL
);
CREATE INDEX bundle_answers_by_work ON bundle_answers (work);
"""


class Bundle(msgspec.Struct, frozen=True):
    """A bundle is a file of commits, which fits any repository that has those that it needs."""

    file: Attachment | None  # None if the other side was thought to lack nothing
    needs: Commits

    @property
    def files(self) -> tuple[Attachment, ...]:
        return (self.file,) if self.file else ()


class WorkRecorded(Payload, kw_only=True):
    """The task's work stands at this commit."""

    kind: ClassVar[str] = "task.work"
    task: Hash
    claim: Hash  # or the task's latest step, if it was made under no claim
    number: Annotated[int, Meta(ge=0, le=2**53)]  # above that of each record that its author had
    occasion: WorkKind
    by: str
    commit: Commit
    base: Commit | None = None
    branch: BoundedLine | None = None
    diffstat: Diffstat | None = None
    roots: Commits = ()
    submodules: bool = False
    lfs: bool = False
    bundle: Bundle | None = None  # None if the project sends no code
    to: Annotated[tuple[Key, ...], Meta(max_length=1000)] = ()

    def cites(self) -> tuple[bytes, ...]:
        return self.task, self.claim

    def check(self) -> None:
        require_seat_name(self.by)
        check_attachments(self.bundle.files if self.bundle else ())

    def apply(self, node: Node, entry: LogEntry) -> None:
        if not node.db.value(
            "SELECT 1 FROM tasks WHERE id = ? AND team = ?", self.task, entry.team
        ):
            return
        query = "SELECT depth FROM task_steps WHERE id = ? AND task = ?"
        depth = -1 if self.occasion == "base" else node.db.value(query, self.claim, self.task) or 0
        node.db.run(
            "INSERT INTO task_work VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(entry.pos, entry.id, self.task, entry.team, entry.event.author, entry.event.wall_ms),
            *(depth, self.number, msgspec.msgpack.encode(self)),
        )
        register(node, entry, self.bundle.files if self.bundle else (), self.to)


class BundleRequested(Payload):
    """The author asks the node that recorded some work for a bundle that fits what it has."""

    kind: ClassVar[str] = "task.want"
    work: Hash
    has: Commits
    lacks: Commits

    def cites(self) -> tuple[bytes, ...]:
        return (self.work,)

    def apply(self, node: Node, entry: LogEntry) -> None:
        node.db.run(
            "INSERT INTO bundle_requests SELECT ?, team, id, ?, author, 0, ?"
            " FROM task_work WHERE id = ? AND team = ?",
            *(entry.id, entry.event.author, msgspec.msgpack.encode(self), self.work, entry.team),
        )


class BundleAnswered(Payload):
    """The node that was asked gives a bundle, or says why it cannot."""

    kind: ClassVar[str] = "task.bundle"
    request: Hash
    bundle: Bundle | None = None
    refusal: BoundedLine = ""

    def cites(self) -> tuple[bytes, ...]:
        return (self.request,)

    def check(self) -> None:
        check_attachments(self.bundle.files if self.bundle else ())

    def apply(self, node: Node, entry: LogEntry) -> None:
        query = "SELECT work, asker FROM bundle_requests WHERE id = ? AND team = ? AND asked = ?"
        if not (row := node.db.row(query, self.request, entry.team, entry.event.author)):
            return
        node.db.run("UPDATE bundle_requests SET answered = 1 WHERE id = ?", self.request)
        node.db.run(
            "INSERT INTO bundle_answers VALUES (?, ?, ?, ?)",
            *(entry.id, entry.team, row[0], msgspec.msgpack.encode(self)),
        )
        register(node, entry, self.bundle.files if self.bundle else (), [row[1]])
