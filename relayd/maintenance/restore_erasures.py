"""This module keeps what was erased since a backup from coming back with it."""

import os
from contextlib import closing, suppress

import apsw
from msgspec.structs import replace

from relayd.common.home import Home
from relayd.mail.events import MessageSent
from relayd.schedules.table import delete_sender_of
from relayd.store import projections
from relayd.store.node import Node
from relayd.stubs.events import EventErased
from relayd.stubs.pending import TeamStub, erase_on_arrival, pending_stubs
from relayd.teams.directory import team_by_id
from relayd_sync.storage import events, stubs
from relayd_sync.storage.database import Database
from relayd_sync.storage.events import ProtocolViolation, Stub
from relayd_sync.storage.log import IS_STUB


def keep_erased(restored: Node, home: Home) -> None:
    """Copy the stubs of the store that is being replaced. Peers supply any that cannot be read."""
    awaited = []
    for team, raw in _readable_stubs(home):
        with suppress(ProtocolViolation):
            signed = events.check(team, raw)
            stub, held = signed.event, restored.entry(team, signed.id)
            if stub.author == restored.me and isinstance(
                sent := projections.read_payload(stub), MessageSent
            ):
                delete_sender_of(restored, team, sent.sender, sent.key)
            if held is None and isinstance(stub, Stub) and stub.eraser == restored.me:
                awaited.append((team, raw))
            if not (held and isinstance(stub, Stub)) or isinstance(held.event, Stub):
                continue
            stubs.replace(restored, held.pos, raw)
            projections.forget_text(restored, replace(held, event=stub))
            # This node's own erasure may have reached no other.
            if stub.eraser == restored.me and restored.me in team_by_id(restored, team).members:
                restored.record(team, EventErased(signed.id, raw))
    erase_on_arrival(restored, awaited)


def _readable_stubs(home: Home) -> list[TeamStub]:
    query = (
        "SELECT team, raw FROM events INDEXED BY events_erased"
        f" CROSS JOIN branches ON number = branch WHERE {IS_STUB}"
    )
    found: list[TeamStub] = []
    if os.path.exists(home.store):
        with suppress(apsw.Error), closing(Database(home.store)) as db:
            # Closing must not write to a store that may be damaged.
            db.connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            found += db.rows(query)
            found += pending_stubs(db)
    return found
