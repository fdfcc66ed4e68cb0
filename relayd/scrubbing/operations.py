"""Every interface erases through this module, which finds the text and checks who is calling."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import apsw
from msgspec.structs import replace

from relayd.common.names import id_range, require_unique, short_id
from relayd.files.attachments import Attachment, attachments_of
from relayd.scrubbing.backups import backups_holding
from relayd.scrubbing.copies import copies_of
from relayd.scrubbing.feature import confirmations
from relayd.scrubbing.report import ErasableKind, ErasureReport
from relayd.scrubbing.scrub import scrub
from relayd.scrubbing.tables import unfinished
from relayd.seats.caller import Caller, identify, is_person, team_of
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.stubs.erasing import erase_event, may_erase
from relayd.stubs.old_nodes import old_members, require_held_by_old_members
from relayd.system.clock import wait_until
from relayd.tasks.tables import load_step
from relayd.teams.directory import Team, team_by_id
from relayd_auth.errors import BadInput, NotFound, Refused, RelaydError
from relayd_sync.links.report import reachable_nodes
from relayd_sync.storage.database import explain
from relayd_sync.storage.events import Stub

_WAIT_FOR_NODES_S = 3.0


class Erasable(NamedTuple):
    """This is a text that the caller may erase, or one that is erased already."""

    team: Team
    id: bytes
    kind: ErasableKind
    author: str
    is_erased: bool


def find_erasable(node: Node, caller: Caller, prefix: str) -> Erasable:
    """This changes nothing. Anyone who can see an erased text's stub may ask how far it has got."""
    event, team_id, seat, room = _locate(node, caller, prefix)
    team, entry = team_by_id(node, team_id), node.entry(team_id, event)
    assert entry
    kind: ErasableKind = "post" if room else "message"
    if seat is None:
        step = load_step(node, event)
        seat, kind = step.change.by, "handover" if step.change.handover else "note"
        if not (step.change.note or step.change.handover):
            raise BadInput(
                f"{short_id(event)} is a task or a step of one, with no note or handover.",
                "`relayd task show` gives the id of each that can be erased.",
            )
    is_erased = bool(node.db.value("SELECT 1 FROM erasures WHERE event = ?", event))
    found = Erasable(team, event, kind, Seats(team).address(seat, entry.event.author), is_erased)
    if not is_erased:
        _require_right(replace(caller, team=team_id.hex()), found, seat, entry.event.author)
    return found


def _locate(node: Node, caller: Caller, prefix: str) -> tuple[bytes, bytes, str | None, int | None]:
    """The event and its team, with the sender and the room if it is a message."""
    rows: list[tuple[bytes, bytes, str | None, int | None]] = node.db.rows(
        "SELECT e.id, coalesce(m.team, s.team) AS owner, sender, room_pos FROM events e"
        " LEFT JOIN messages m ON m.pos = e.pos LEFT JOIN task_steps s ON s.pos = e.pos"
        " WHERE e.id BETWEEN ? AND ? AND owner = coalesce(?, owner) LIMIT 2",
        *id_range(prefix, "message"),
        team_of(node, caller).id if caller.has_chosen_team else None,
    )
    missing = NotFound(
        f"There is no message, post, note or handover {prefix!r}.",
        "`relayd history`, `relayd search` and `relayd task show` give the ids.",
    )
    return require_unique(rows, "message or note", prefix, missing)


def _require_right(caller: Caller, found: Erasable, seat: str, author: bytes) -> None:
    team, node = found.team, found.team.node
    if team.require_membership().role != "member" and is_person(node, caller):
        return
    if author == node.me:
        with suppress(Refused):
            if identify(node, caller).seat.name == seat:
                return
    has_moved = Seats(team).current_node(seat, author) != author
    how = (
        "Its seat has moved since, so erase it" if has_moved else "Erase it there as that seat, or"
    )
    raise Refused(
        f"The {found.kind} {short_id(found.id)} was written by {found.author} on "
        f"{team.node_name(author)}, and only its author or a person on an admin's node may "
        "erase it.",
        f"{how} at a terminal on the founder's or an admin's node.",
    )


def erase(node: Node, caller: Caller, prefix: str) -> ErasureReport:
    """Safe to repeat. It rewrites the store and waits for other nodes, so no store job calls it."""
    _let_old_members_catch_up(find_erasable(node, caller, prefix))
    with node.transaction():
        found = find_erasable(node, caller, prefix)
        files = _files_of(node, found.id)
        team, events = found.team, [found.id, *copies_of(node, found.id)]
        for event in () if found.is_erased else events:
            if (held := node.entry(team.id, event)) and may_erase(team, held.event.author):
                erase_event(team, event)
    warnings = [*_scrub_here(node), *_files_that_stay(found.team, files)]
    if not found.is_erased:
        near = set(reachable_nodes(node.home.link_report, team.id)) - {*old_members(team), node.me}
        wait_until(lambda: near <= _confirmed(node, [found.id]).keys(), _WAIT_FOR_NODES_S)
    return _report(found, events, warnings)


def _let_old_members_catch_up(found: Erasable) -> None:
    """What was sent a moment ago is refused until they say that they have it."""
    team = found.team

    def is_held() -> bool:
        with suppress(Refused):
            if entry := team.node.entry(team.id, found.id):
                require_held_by_old_members(team, entry)
            return True
        return False

    if old_members(team).keys() & reachable_nodes(team.node.home.link_report, team.id):
        wait_until(is_held, _WAIT_FOR_NODES_S)


def _files_of(node: Node, event: bytes) -> list[Attachment]:
    return attachments_of(node, node.db.value("SELECT pos FROM events WHERE id = ?", event))


def _files_that_stay(team: Team, files: list[Attachment]) -> Iterator[str]:
    query = "SELECT id FROM attachments JOIN events USING (pos) WHERE sha256 = ? AND team = ?"
    for each in files:
        if others := team.node.db.column(f"{query} LIMIT 10", each.file.sha256, team.id):
            ids = ", ".join(map(short_id, others))
            yield f"The file {each.name} stays, since it is also attached to {ids}."
        elif team.node.db.value("SELECT 1 FROM attachments WHERE sha256 = ?", each.file.sha256):
            yield f"The file {each.name} stays here, since it is also attached in another team."


def _scrub_here(node: Node) -> list[str]:
    """The erasure stands even if this fails."""
    try:
        delay = scrub(node.home) if unfinished(node) else None
    except (RelaydError, apsw.Error, OSError) as error:
        if (explained := explain(error)) is None:
            raise
        delay = f"{explained.cause} {explained.next_step}"
    return [f"This node's files are not clear yet, and it will try again. {delay}"] if delay else []


def _confirmed(node: Node, events: list[bytes]) -> dict[bytes, list[str]]:
    """The nodes that have confirmed all of these, each with its backups."""
    said = [confirmations(node, event) for event in events]
    return {
        key: sorted({name for each in said for name in each[key]})
        for key in set.intersection(*map(set, said))
    }


def _report(found: Erasable, events: list[bytes], warnings: list[str]) -> ErasureReport:
    team, node, erased = found.team, found.team.node, []
    for held in filter(None, (node.entry(team.id, event) for event in events)):
        if isinstance(held.event, Stub):
            erased.append(held.id)
        else:
            warnings.append(
                f"{short_id(held.id)} repeats some of the text. {team.node_name(held.event.author)}"
                " wrote it, and erases it on hearing of this."
            )
    confirmed = _confirmed(node, erased)
    if any(event in erased for event, _, _ in unfinished(node)):
        confirmed.pop(node.me, None)
    warnings += [
        f"{team.node_name(key)} needs upgrading, and keeps the text until then."
        for key in old_members(team)
        if key not in confirmed
    ]
    names = sorted((team.node_name(key), key) for key in team.members)
    return ErasureReport(
        id=found.id.hex(),
        kind=found.kind,
        confirmed=[name for name, key in names if key in confirmed],
        unconfirmed=[name for name, key in names if key not in confirmed],
        backups=list(backups_holding(node, erased)),
        backups_elsewhere={
            name: confirmed[key] for name, key in names if key != node.me and confirmed.get(key)
        },
        warnings=warnings,
    )
