"""This module clears erased text out of a node's files, then tells the team that it has.

Each stage is recorded once it is over and is safe to repeat, so a crash only delays it.
"""

import os
from collections import defaultdict
from contextlib import closing

import apsw

from relayd.common.home import Home
from relayd.common.locks import locked
from relayd.maintenance.disk_space import require_space, store_bytes
from relayd.scrubbing.backups import backups_holding
from relayd.scrubbing.copies import copies_of
from relayd.scrubbing.feature import MAX_BACKUP_NAME, MAX_CONFIRMED, ScrubDone
from relayd.scrubbing.tables import ScrubStage, advance, unfinished
from relayd.scrubbing.traces import remove_traces, remove_unfinished_copies
from relayd.store.node import Node
from relayd.stubs.erasing import erase_event
from relayd.teams.directory import team_by_id
from relayd_auth.errors import Refused
from relayd_sync.storage.events import Stub

_WAIT_FOR_READERS_MS = 250  # Writers wait meanwhile.


def scrub(home: Home) -> str | None:
    """Return why it could not finish yet, if it could not."""
    with locked(home / "scrub.lock"), closing(Node.open(home)) as node:
        refusals = _erase_own_copies(node)
        if events := _at_stage(node, ScrubStage.erased):
            remove_traces(node, events)
            _vacuum(node)
            advance(node, events, ScrubStage.vacuumed)
        if events := _at_stage(node, ScrubStage.vacuumed):
            if command := remove_unfinished_copies(home):
                return f"`relayd {command}` is working on a copy of the store."
            if not _empty_write_ahead_log(home):
                return "Another process is still reading the store as it was before."
            advance(node, events, ScrubStage.clean)
        _confirm(node, set(refusals))
        return next(iter(refusals.values()), None)


def _at_stage(node: Node, wanted: ScrubStage) -> list[bytes]:
    return [event for event, _, stage in unfinished(node) if stage == wanted]


def _erase_own_copies(node: Node) -> dict[bytes, str]:
    """The eraser may have had no right to these, or not held them. Return refusals, by event."""
    refusals = {}
    for event, team_id, _ in unfinished(node):
        team = team_by_id(node, team_id)
        for copy in copies_of(node, event) if node.me in team.members else ():
            held = node.entry(team_id, copy)
            if held and held.event.author == node.me and not isinstance(held.event, Stub):
                try:
                    erase_event(team, copy)
                except Refused as refusal:
                    refusals[event] = f"A copy of the text is left. {refusal.cause}"
    return refusals


def _vacuum(node: Node) -> None:
    """SQLite leaves stale copies of a row wherever it has moved one, so all pages are rewritten."""
    needed = 2 * store_bytes(node.db.connection)
    require_space(node.home.path, needed, "rewriting the store without the erased text")
    node.db.run("PRAGMA secure_delete=ON; PRAGMA temp_store=FILE; VACUUM")


def _empty_write_ahead_log(home: Home) -> bool:
    with closing(Node.open(home)) as node:
        node.db.connection.set_busy_timeout(_WAIT_FOR_READERS_MS)
        try:
            is_busy = node.db.value("PRAGMA wal_checkpoint(TRUNCATE)")
        except apsw.BusyError:
            return False
        return not is_busy


def _confirm(node: Node, held_back: set[bytes]) -> None:
    teams = {
        event: team
        for event, team, stage in unfinished(node)
        if stage == ScrubStage.clean and event not in held_back
    }
    if not teams:
        return
    holding = backups_holding(node, teams)
    groups: dict[tuple[bytes, tuple[str, ...]], list[bytes]] = defaultdict(list)
    for event, team in teams.items():
        names = tuple(_name(path) for path, held in holding.items() if event in held)
        groups[team, names[:MAX_CONFIRMED]].append(event)
    with node.transaction():
        for (team, names), events in groups.items():
            for start in range(0, len(events), MAX_CONFIRMED):
                node.record(team, ScrubDone(tuple(events[start : start + MAX_CONFIRMED]), names))
        advance(node, list(teams), ScrubStage.confirmed)


def _name(path: str) -> str:
    """Its folder is this machine's own business."""
    return os.fsencode(os.path.basename(path)).decode(errors="replace")[:MAX_BACKUP_NAME]
