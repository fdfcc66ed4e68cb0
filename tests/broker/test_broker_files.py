"""Files through a real nats-server: between nodes that never meet, gateways and a bad broker."""

import asyncio

from relayd_sync.broker.connection import connect
from relayd_sync.broker.names import BrokerNames
from relayd_sync.files.reference import CHUNK_BYTES
from relayd_sync.files.store import FileStore
from relayd_sync.links.report import read_report
from tests.files.test_transfer import attach, holds, noise
from tests.support.nats import Broker
from tests.support.processes import eventually


def apart(fleet, broker, **seats):
    """A team whose only link is the broker, with every daemon stopped."""
    machines = fleet.line(**seats)
    for machine in machines:
        machine.run("down")
        with machine.open() as node, node.transaction():
            node.db.run("DELETE FROM dials")
    broker.set_on(*machines)
    return machines


def on_broker(broker, machine, work):
    """Call `work` with a connection, the name of the stream of files and its messages."""
    with machine.open() as node:
        names = BrokerNames(next(iter(node.readers())))

    async def run():
        async with connect(broker.setting) as connection:
            stream = names.stream("files")
            stored = await connection.read_stored(stream, names.wildcard("files"))
            return await work(connection, stream, stored)

    return asyncio.run(run())


def pieces(broker, machine):
    async def count(connection, stream, stored):
        return len(stored)

    return on_broker(broker, machine, count)


def trouble(machine):
    (report,) = read_report(machine.home.link_report).brokers.values()
    return report.state


def test_files_cross_a_broker_between_nodes_that_never_meet(fleet, tmp_path):
    how = {"jetstream": "max_file_store: 6MB", "config": "max_payload: 64KB"}
    with Broker(tmp_path / "broker", **how) as broker:
        a, b = apart(fleet, broker, a="alice", b="bob")
        contents = [noise(2 * CHUNK_BYTES + 1), b"", b"plain words " * 100]
        sent = attach(a, "alice", "bob", *contents)
        a.run("sync")
        assert b"plain words" not in broker.stored_bytes()

        async def alter_one_and_drop_one(connection, stream, stored):
            largest = max(stored, key=lambda each: len(each.data))
            await connection.publish(largest.subject, largest.data[:-1] + b"?!")
            await connection.delete(
                stream, next(x.seq for x in stored if 1200 < len(x.data) < 1300)
            )

        on_broker(broker, a, alter_one_and_drop_one)
        b.run("sync", code=None)
        assert [holds(b, each) for each in contents] == [False, True, False]
        assert trouble(b) == "lying"
        for machine in (a, b, a):
            machine.run("sync")
        assert all(holds(b, each) for each in contents)
        assert a.receipts(sent) == {"bob": "replicated"}
        assert pieces(broker, a) == 0

        # A file that does not fit gives its room back, and mail goes on.
        large = noise(7 * CHUNK_BYTES)
        too_large = attach(a, "alice", "bob", large)
        erased = attach(a, "alice", "bob", noise(500))
        a.run("sync", code=None)
        assert trouble(a) == "full" and pieces(broker, a) == 2
        assert "In sync with the broker" in a.run("sync", code=None).out
        a.run("erase", erased, "--as", "alice", "--yes")
        a.run("erase", too_large, "--as", "alice", "--yes")
        a.run("sync")
        assert trouble(a) != "full" and pieces(broker, a) == 0
        b.run("sync")
        assert not holds(b, noise(500)) and not holds(b, large)


def test_files_cross_a_gateway_both_ways_and_come_when_asked_for(fleet, broker):
    behind, gateway, far = fleet.line(a="alice", b="bob", c="carol")
    far.run("down")
    with far.open() as node, node.transaction():
        node.db.run("DELETE FROM dials")
    broker.set_on(gateway, far)
    out, back, asked_here, asked_there = (noise(CHUNK_BYTES + 7, seed) for seed in range(4))
    attach(behind, "alice", "carol", out)
    eventually(lambda: holds(gateway, out), "the gateway to keep it for the absent node")
    far.run("up")
    eventually(lambda: holds(far, out), "the file from behind the gateway")
    attach(far, "carol", "alice", back)
    eventually(lambda: holds(behind, back), "the file from beyond the broker")

    for sender, seat, asker, content in (
        (behind, "alice", far, asked_here),
        (far, "carol", behind, asked_there),
    ):
        sender.run("seat", "add", f"{seat}2")
        sent = attach(sender, seat, f"{seat}2", content)
        fleet.settle([behind, gateway, far])
        assert not holds(asker, content)
        asker.run("file", "get", sent, "file-0", "-o", "copy", "--timeout", "30")
        assert (asker.folder / "copy").read_bytes() == content
    eventually(lambda: pieces(broker, far) == 0, "the broker to be cleared")
    assert not FileStore(far.home.files).partial_files()
