"""What a node reads for one message does not grow with the members that take no part in it."""

import os

import msgspec
import pytest

from relayd.access import membership
from relayd.mail.events import MessageSent
from relayd.status.attention import list_attention
from relayd.tasks.abandoned import pending_releases
from relayd.teams.directory import team_by_id
from relayd_auth.keys import SigningKey
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events
from relayd_sync.storage.events import Event

pytestmark = pytest.mark.quick


def admit(node, team, name):
    key = SigningKey(os.urandom(32))
    membership.admit(node, team, key.public, name)
    return key


def receive_mail(node, team, key):
    payload = MessageSent("alice", (("bob", node.me),), "", "hi")
    last = node.db.row("SELECT id, hlc FROM events ORDER BY pos DESC LIMIT 1")
    event = Event(
        team=team,
        stream=key.public + os.urandom(events.NONCE_BYTES),
        seq=1,
        prev=None,
        deps=(last[0],),
        wall_ms=node.now_ms(),
        hlc=last[1] + 1,
        kind=payload.kind,
        payload=msgspec.msgpack.encode(payload),
    )
    assert ingest(node, team, [events.sign(key, event)], OrphanBuffer()).stored


def test_a_message_and_its_receipt_read_as_much_in_a_large_team_as_in_a_small_one(fleet):
    with fleet.machine("near").open() as node:
        team = membership.create_team(node, "shop")[0].id
        sender, sizes = admit(node, team, "far"), []

        def note(_, row):
            sizes[-1] += len(repr(row))
            return row

        for absent in (0, 40):
            with node.transaction():
                for number in range(absent):
                    receive_mail(node, team, admit(node, team, f"away{number}"))
            receive_mail(node, team, sender)
            sizes.append(0)
            node.db.connection.row_trace = note
            receive_mail(node, team, sender)
            assert not list(pending_releases(node)) and node.readers()
            list_attention(node)
            node.db.connection.row_trace = None
        assert not node.db.value("SELECT sum(in_transit) FROM mail_counts")
        assert sizes[1] < 1.25 * sizes[0]


def test_a_kept_roster_follows_a_rollback_and_another_connection(fleet):
    machine = fleet.machine("near")
    with machine.open() as node, machine.open() as other:
        team = membership.create_team(node, "shop")[0].id

        def names(each):
            return sorted(team_by_id(each, team).members.values())

        with pytest.raises(ZeroDivisionError), node.transaction():
            admit(node, team, "undone")
            assert (names(node), names(other)) == (["near", "undone"], ["near"])
            raise ZeroDivisionError
        assert names(node) == ["near"]
        admit(other, team, "far")
        assert names(node) == ["far", "near"]
