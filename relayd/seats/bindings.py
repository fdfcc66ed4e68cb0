"""Bindings say which running agent holds each seat of this node. They never leave it."""

from typing import Literal

import msgspec

from relayd.common.home import Home
from relayd.common.pane import Pane
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.system.process_tree import Process
from relayd.teams.directory import team_by_id

TABLES = """
CREATE TABLE bindings (
    generation INTEGER PRIMARY KEY AUTOINCREMENT, team BLOB NOT NULL, seat TEXT NOT NULL,
    pid INTEGER NOT NULL, ended TEXT, binding BLOB NOT NULL
);
CREATE UNIQUE INDEX bindings_in_force ON bindings (team, seat) WHERE ended IS NULL;
CREATE INDEX bindings_by_seat ON bindings (team, seat);
CREATE INDEX bindings_by_pid ON bindings (pid);
CREATE TABLE conversations (id TEXT PRIMARY KEY, generation INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE permission_modes (generation INTEGER PRIMARY KEY, mode TEXT);
"""

EndReason = Literal["exited", "released", "superseded"]
_KEPT_MS = 30 * 86_400_000  # for `seat history`
MAX_ENDED = 1000


class Binding(msgspec.Struct, frozen=True, kw_only=True):
    generation: int = 0
    team: bytes
    seat: str
    process: Process
    shared: bool = False  # the process hosts other sessions too, so it identifies nobody
    inner: Process | None = None  # the harness itself, where `process` is a script that runs it
    harness: str | None = None
    conversation: str | None = None
    transcript: str | None = None
    permission_mode: str | None = None
    hooks: bool = False  # one of its hooks has run
    folder: str | None = None
    project: str | None = None
    pane: Pane | None = None
    spawned_by: str | None = None
    definition: str | None = None  # the agent that `spawn` was given, with its own flags
    model: str | None = None  # that `spawn` gave it
    room: bytes | None = None  # that it was launched into
    idle_stop: float | None = None  # seconds for which that room may go unwatched
    bound_ms: int = 0
    leaving: Literal["stopped", "quit"] | None = None  # its end is meant, and so is no death
    left_task: bool = False  # it still held a task when it ended
    ended: EndReason | None = None
    ended_ms: int | None = None

    @property
    def agent(self) -> Process:
        return self.inner or self.process


_decoder = msgspec.msgpack.Decoder(Binding)


def _select(node: Node, where: str, *values: object) -> list[Binding]:
    query = f"SELECT binding FROM bindings WHERE {where}"
    return [_decoder.decode(packed) for packed in node.db.column(query, *values)]


def _newest(node: Node, where: str, *values: object) -> Binding | None:
    return next(iter(_select(node, f"{where} ORDER BY generation DESC LIMIT 1", *values)), None)


def any_exist(node: Node) -> bool:
    return bool(node.db.value("SELECT 1 FROM bindings LIMIT 1"))


def active(node: Node) -> list[Binding]:
    """Those not yet known to have ended."""
    return _select(node, "ended IS NULL")


def running(node: Node) -> list[Binding]:
    """One for each agent that still runs, even if it has lost its seat or its team."""
    seated = [each for each in active(node) if not is_gone(node.home, each.process)]
    # A shared host outlives its sessions, so its process says nothing of one that has ended.
    unseated = [
        each
        for each in _select(node, "ended IN ('released', 'superseded')")
        if not each.shared
        and each.process.liveness() == "alive"
        and of_process(node, each.process) == each
    ]
    return seated + unseated


def seat_label(node: Node, binding: Binding) -> str:
    """What its seat is called now."""
    return Seats(team_by_id(node, binding.team)).label(binding.seat, node.me)


def by_generation(node: Node, generation: int) -> Binding | None:
    return _newest(node, "generation = ?", generation)


def latest(node: Node, team: bytes, seat: str) -> Binding | None:
    return _newest(node, "team = ? AND seat = ?", team, seat)


def of_seat(node: Node, team: bytes, seat: str) -> list[Binding]:
    """Newest first."""
    return _select(node, "team = ? AND seat = ? ORDER BY generation DESC", team, seat)


def generations(node: Node, team: bytes) -> dict[str, int]:
    """Each seat's latest."""
    query = "SELECT seat, max(generation) FROM bindings WHERE team = ? GROUP BY seat"
    return dict(node.db.rows(query, team))


def latest_of_each(node: Node, team: bytes) -> list[Binding]:
    newest = "SELECT max(generation) FROM bindings WHERE team = ? GROUP BY seat"
    return _select(node, f"generation IN ({newest})", team)


def holder(node: Node, team: bytes, seat: str) -> Binding | None:
    """The seat's binding, unless its agent is known to be gone."""
    found = latest(node, team, seat)
    return found if found and not found.ended and not is_gone(node.home, found.process) else None


def is_gone(home: Home, process: Process) -> bool:
    """Whether it has ended, by itself or with its container."""
    if (liveness := process.liveness()) != "unknown":
        return liveness == "dead"
    from relayd.seats.namespaces import has_ended  # here, to keep a send quick

    return has_ended(home, process.namespace, process.started)


def of_conversation(node: Node, conversation: str) -> Binding | None:
    where = "generation = (SELECT generation FROM conversations WHERE id = ?)"
    return _newest(node, where, conversation)


def of_process(node: Node, process: Process) -> Binding | None:
    """The last one that it has or had."""
    for binding in _select(node, "pid = ? ORDER BY generation DESC", process.pid):
        if not binding.shared and binding.process.is_same(process):
            return binding
    return None


def is_superseded(node: Node, binding: Binding) -> bool:
    newest = latest(node, binding.team, binding.seat)
    passed = newest is not None and newest.generation > binding.generation
    return binding.ended == "superseded" or (binding.ended == "exited" and passed)


def add(node: Node, binding: Binding) -> Binding:
    generation = node.db.value(
        "INSERT INTO bindings VALUES (NULL, ?, ?, ?, NULL, x'') RETURNING generation",
        *(binding.team, binding.seat, binding.process.pid),
    )
    return _write(node, binding, generation=generation, bound_ms=node.now_ms())


def change(node: Node, generation: int, **changes: object) -> Binding:
    with node.transaction():
        current = by_generation(node, generation)
        assert current
        return _write(node, current, **changes)


def end(node: Node, binding: Binding, how: EndReason) -> None:
    with node.transaction():
        if node.db.value(
            "SELECT ended IS NULL FROM bindings WHERE generation = ?", binding.generation
        ):
            change(node, binding.generation, ended=how, ended_ms=node.now_ms())


def prune_ended(node: Node) -> None:
    """The oldest of those that a seat has passed, and no process or conversation comes back to."""
    passed = (
        "ended IS NOT NULL AND generation NOT IN (SELECT generation FROM conversations)"
        " AND generation NOT IN (SELECT max(generation) FROM bindings GROUP BY team, seat)"
    )
    spent = sorted(_select(node, passed), key=lambda each: (each.ended_ms or 0, each.generation))
    for later_ones, binding in enumerate(reversed(spent)):
        is_old = node.now_ms() - (binding.ended_ms or 0) > _KEPT_MS
        if (is_old or later_ones >= MAX_ENDED) and is_gone(node.home, binding.process):
            node.db.run("DELETE FROM bindings WHERE generation = ?", binding.generation)


def _write(node: Node, before: Binding, **changes: object) -> Binding:
    binding = msgspec.structs.replace(before, **changes)
    node.db.run(
        "UPDATE bindings SET ended = ?, binding = ? WHERE generation = ?",
        *(binding.ended, msgspec.msgpack.encode(binding), binding.generation),
    )
    if binding.conversation and not binding.ended:
        row = (binding.conversation, binding.generation)
        node.db.run("REPLACE INTO conversations VALUES (?, ?)", *row)
    index_permission_mode(node, binding)
    return binding


def index_permission_mode(node: Node, binding: Binding) -> None:
    """Copy the mode to where a hook can query it without importing a decoder.

    It is a table of its own because a daemon of 0.1.0, which may still run after the migration,
    inserts into `bindings` by position.
    """
    generation, mode = binding.generation, binding.permission_mode
    if binding.ended:
        node.db.run("DELETE FROM permission_modes WHERE generation = ?", generation)
    elif mode != node.db.value(
        "SELECT mode FROM permission_modes WHERE generation = ?", generation
    ):
        node.db.run("REPLACE INTO permission_modes VALUES (?, ?)", generation, mode)
