"""A catch-up checks batches ahead of the writer, and stores each with few statements."""

import asyncio
import random
from contextlib import aclosing

import apsw
import pytest

from relayd.access import membership
from relayd.mail.events import MessageRetracted, MessageSent
from relayd.store import projections
from relayd_auth.errors import Unreachable
from relayd_auth.keys import SigningKey
from relayd_sync.links.verification import verify_ahead
from relayd_sync.replication import queries
from relayd_sync.replication.frames import EventBatch
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events
from relayd_sync.storage.database import Database
from relayd_sync.storage.events import Event, ProtocolViolation


def tables(node):
    names = [*projections.derived_tables(), "branches"]
    return {name: sorted(node.db.rows(f"SELECT * FROM {name}"), key=repr) for name in names}


def catch_up(node, source, team):
    want, have = ([tip.id for tip in each.clock(team).tips] for each in (source, node))
    for batch in queries.backlog(source, team, want, have):
        ingest(node, team, [events.check(team, raw) for raw in batch.events], OrphanBuffer())


@pytest.mark.quick
def test_a_batch_costs_one_statement_an_event_and_leaves_the_tables_of_a_rebuild(fleet):
    with fleet.machine("near").open() as near, fleet.machine("far").open() as far:
        team = membership.create_team(near, "shop")[0].id
        membership.admit(near, team, far.me, far.name)
        membership.record_pending_team(far, team, "shop", near.me)
        catch_up(far, near, team)
        to, pick = (("bob", far.me),), random.Random(0)
        with near.transaction():
            sent = [near.record(team, MessageSent("alice", to, "", "hi")).id for _ in range(510)]
        statements = []
        far.db.connection.exec_trace = lambda _, sql, values: not statements.append(sql)
        catch_up(far, near, team)
        assert len(statements) < 1.25 * len(sent)

        with near.transaction():  # These read rows that the same batch has yet to write.
            for _ in range(200):
                recent = pick.choice(sent[-5:])
                if pick.random() < 0.1:
                    near.record(team, MessageRetracted(recent))
                cited = pick.choice([{}, {}, {"reply_to": recent}, {"replaces": recent}])
                sent.append(near.record(team, MessageSent("alice", to, "", "more", **cited)).id)
        catch_up(far, near, team)
        batched = tables(far)
        assert len(batched["messages"]) == len(sent)
        projections.rebuild(far)
        assert tables(far) == batched


@pytest.mark.quick
def test_waiting_rows_are_undone_with_their_savepoint_and_no_others():
    db, insert = Database(":memory:"), "INSERT INTO numbers VALUES {}"
    db.run("CREATE TABLE numbers (n UNIQUE)")
    with db.transaction(), db.batch():
        db.insert(insert, (1,))
        with pytest.raises(KeyError), db.transaction():
            db.insert(insert, (2,))
            raise KeyError
        db.insert(insert, (3,))
    with pytest.raises(apsw.ConstraintError), db.transaction(), db.batch():
        for number in range(100, 0, -1):
            db.insert(insert, (number,))
    assert db.column("SELECT n FROM numbers") == [1, 3]


@pytest.mark.quick
@pytest.mark.parametrize("failure", [None, ProtocolViolation, Unreachable])
def test_batches_come_in_order_and_before_a_failure_with_few_read_ahead(failure):
    key, team, read, taken = SigningKey.generate(), bytes(32), [], []
    stream = key.public + bytes(8)

    async def frames():
        for seq, size in enumerate([200, 1, 50, 5, 1, 100, 1, 1], 2):
            raw = events.sign(key, Event(team, stream, seq, team, (), 0, 1, "test", b"")).raw
            read.append(seq)
            yield EventBatch(team, [raw] * size)
        if failure is Unreachable:
            raise Unreachable("The link broke.")
        if failure:
            yield EventBatch(team, [*[raw] * 9, raw[:-64] + bytes(64)])
            await asyncio.Event().wait()  # A peer that then says nothing is still found out.

    async def take():
        try:
            async with aclosing(verify_ahead(team, frames())) as batches:
                async for batch in batches:
                    taken.append(batch[0].event.seq)
                    await asyncio.sleep(0)
                    assert len(read) - len(taken) <= 3
        except (ProtocolViolation, Unreachable) as error:
            return type(error)

    assert asyncio.run(take()) is failure
    assert taken == list(range(2, 10))
