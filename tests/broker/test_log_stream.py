"""The log over a real nats-server, between nodes whose links run in this process."""

import asyncio
import random
import shutil
import time
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import msgspec
import nats
import pytest

from relayd.access import membership
from relayd.daemon.runtime import running_links
from relayd.links.sync_now import sync
from relayd.mail.messages import history
from relayd.seats.caller import Caller
from relayd.seats.manage import add_seat
from relayd.stubs.erasing import erase_event
from relayd.teams.directory import team_by_id
from relayd_sync.broker import log_upkeep
from relayd_sync.broker.coverage import Coverage
from relayd_sync.broker.log_messages import (
    Ending,
    LogBatch,
    claimed_id,
    decode_part,
    verified_envelope,
)
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.replication import peer_limits, queries
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events
from relayd_sync.storage.branches import Branch
from relayd_sync.transport.dials import Dial, save_dial
from tests.support.mail import send
from tests.support.nats import Broker
from tests.support.processes import free_address


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    for name in ("_PAUSE_S", "_STALL_S", "_ANSWER_S"):
        monkeypatch.setattr(log_upkeep, name, 0.1)


class Shop:
    """Each node has a seat of its own name, and holds the same events at first."""

    def __init__(self, fleet, broker, *names, without_broker=()):
        self.fleet, self.broker = fleet, broker
        self.machines = {name: fleet.machine(name) for name in names}
        self.founder = names[0]
        with self.machines[self.founder].open() as node:
            self.id = membership.create_team(node, "shop")[0].id
        for name in names[1:]:
            self.admit(name)
        for name in names:
            self.copy(self.founder, name)
            with self.team(name) as team:
                add_seat(team, name, [])
            self.copy(name, self.founder)
        for name in names:
            self.copy(self.founder, name)
        broker.set_on(*(self.machines[name] for name in names if name not in without_broker))
        self.stream, self.subject = (
            BrokerNames(self.id).stream("log"),
            BrokerNames(self.id).subject("log"),
        )

    def admit(self, name):
        with self.machines[self.founder].open() as founder, self.machines[name].open() as node:
            membership.admit(founder, self.id, node.me, name)
            membership.record_pending_team(node, self.id, "shop", founder.me)

    def add_late(self, name):
        self.machines[name] = self.fleet.machine(name)
        self.admit(name)
        self.broker.set_on(self.machines[name])

    def copy(self, source, target):
        with self.machines[source].open() as one, self.machines[target].open() as other:
            want = [tip.id for tip in one.clock(self.id).tips]
            for batch in queries.backlog(one, self.id, want, []):
                checked = [events.check(self.id, raw) for raw in batch.events]
                ingest(other, self.id, checked, OrphanBuffer())

    @contextmanager
    def team(self, name):
        with self.machines[name].open() as node:
            yield team_by_id(node, self.id)

    def say(self, name, to, *bodies):
        with self.team(name) as team, team.node.transaction():
            return [bytes.fromhex(send(team, name, to, body).id) for body in bodies][-1]

    def bodies(self, name):
        with self.team(name) as team:
            return [each.body for each in history(team, 0)]

    def clock(self, name):
        with self.machines[name].open() as node:
            return node.clock(self.id)

    @asynccontextmanager
    async def awake(self, *names, listen=None):
        async with AsyncExitStack() as stack:
            yield [
                await stack.enter_async_context(running_links(self.machines[name].home, listen))
                for name in names
            ]

    async def visit(self, *names):
        """Sync each in turn, alone. Return the last one's report on the broker."""
        for name in names:
            async with self.awake(name) as (runtime,):
                await sync(runtime, 30)
                assert not runtime.jobs._failures
                report = msgspec.structs.replace(self.report(runtime))
        return report

    def report(self, runtime):
        return runtime.brokers.by_team[self.id].report

    async def level(self, *names):
        await until(lambda: len({self.clock(name) for name in names}) == 1)

    @asynccontextmanager
    async def operator(self):
        """This is whoever runs the broker, and has no key."""
        client = await nats.connect(self.broker.url)
        try:
            yield client.jetstream()
        finally:
            await client.close()

    async def expire(self):
        async with self.operator() as streams:
            config = (await streams.stream_info(self.stream)).config
            await streams.update_stream(config.evolve(max_age=0.2, duplicate_window=0.1))
            while (await streams.stream_info(self.stream)).state.messages:
                await asyncio.sleep(0.05)
            await streams.update_stream(config)

    async def last_seq(self):
        async with self.operator() as streams:
            return (await streams.stream_info(self.stream)).state.last_seq

    async def published(self, runtime):
        """Every event that a member can read on the broker, and the message that has it."""
        session = runtime.brokers.by_team[self.id]
        connection, keys = await session.connect_now(), session.part(TeamKeys)
        parts, found = {}, []
        for message in await connection.read_stored(self.stream, self.subject, 1):
            part = parts[message.seq] = decode_part(await keys.open(self.subject, message.data))
            if isinstance(part, Ending):
                signed = b"".join(parts[seq].data for seq in [*part.pieces, message.seq])
                batch = verified_envelope(self.id, signed).content()
                found += (
                    [(message.seq, raw) for raw in batch.events]
                    if isinstance(batch, LogBatch)
                    else []
                )
        return found, b"".join(part.data for part in parts.values())

    async def seq_of(self, name, event_id):
        async with self.awake(name) as (runtime,):
            found, _ = await self.published(runtime)
        return next(seq for seq, raw in found if claimed_id(raw) == event_id)


async def until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.03)


@pytest.mark.quick
def test_coverage_agrees_with_a_set():
    chance, coverage, expected = random.Random(0), Coverage(), set()
    for _ in range(500):
        first = chance.randint(1, 40)
        last = min(40, first + chance.randint(0, 6))
        if chance.random() < 0.5:
            coverage.add([(1, first, last)])
            expected |= set(range(first, last + 1))
        else:
            coverage.remove([(1, first, last)])
            expected -= set(range(first, last + 1))
        gaps = coverage.gaps({1: Branch(1, b"", None, 0, 40, b"", 0, 0)})
        missing = [seq for _, low, high in gaps for seq in range(low, high + 1)]
        assert missing == sorted(set(range(1, 41)) - expected)
        assert {seq for seq in range(42) if coverage.has(1, seq)} == expected


def test_nodes_that_are_never_awake_together_exchange_and_erase(fleet, tmp_path):
    async def story(shop):
        large = "a long secret. " * 10_000
        erased = [shop.say("ann", "bob", "before", "a short secret"), shop.say("ann", "bob", large)]
        await shop.visit("ann", "bob", "ann")
        assert shop.bodies("bob") == ["before", "a short secret", large]
        assert shop.clock("ann") == shop.clock("bob")
        stored = shop.broker.stored_bytes()
        assert not any(each in stored for each in (b"secret", b"mail.send", shop.id, b"before"))

        seq = await shop.last_seq()
        assert (await shop.visit("bob", "ann")).is_level
        assert await shop.last_seq() == seq

        with shop.team("ann") as team, team.node.transaction():
            for event_id in erased:
                erase_event(team, event_id)
        await shop.visit("ann")
        async with shop.awake("ann") as (runtime,):
            _, plain = await shop.published(runtime)
        assert b"before" in plain and b"secret" not in plain
        for name in ("cat", "bob"):
            assert (await shop.visit(name)).state == "up"
            assert shop.bodies(name) == ["before", "[erased]", "[erased]"]

        kept = shop.say("ann", "bob", "another secret")
        await shop.visit("ann")
        async with shop.operator() as streams:
            config = (await streams.stream_info(shop.stream)).config
            await streams.update_stream(config.evolve(deny_delete=True))
        with shop.team("ann") as team, team.node.transaction():
            erase_event(team, kept)
        assert "erased" in (await shop.visit("ann")).error

    with Broker(tmp_path / "broker", config="max_payload: 32KB") as broker:
        asyncio.run(story(Shop(fleet, broker, "ann", "bob", "cat")))


@pytest.mark.parametrize("harm", ["withheld", "last withheld", "altered", "wiped", "purged"])
def test_a_harmed_stream_is_reported_and_repaired_between_sleepers(fleet, broker, harm):
    async def story(shop):
        await shop.visit("ann", "bob")
        lost = shop.say("ann", "bob", "one")
        await shop.visit("ann")
        seq, last = await shop.seq_of("ann", lost), await shop.last_seq()
        if harm == "wiped":
            broker.servers[0].wipe()
        else:
            async with shop.operator() as streams:
                data = (await streams.get_msg(shop.stream, seq)).data
                if harm == "purged":
                    await streams.purge_stream(shop.stream)
                else:
                    for each in range(seq, 1 + (last if harm == "last withheld" else seq)):
                        await streams.delete_msg(shop.stream, each)
                if harm == "altered":
                    await streams.publish(shop.subject, data[:-1] + bytes([data[-1] ^ 1]))
        if harm in ("wiped", "purged"):
            assert (await shop.visit("bob")).state == "wiped"
            assert (await shop.visit("ann")).state == "wiped"
        else:
            assert (await shop.visit("bob")).state == "lying"
            assert shop.bodies("bob") == []
            await shop.visit("ann")
        await shop.visit("bob", "ann")
        assert shop.bodies("bob") == ["one"]
        assert shop.clock("ann") == shop.clock("bob")

    asyncio.run(story(Shop(fleet, broker, "ann", "bob")))


def test_one_holder_gives_a_late_joiner_the_history_and_a_replay_gets_nothing(fleet, broker):
    async def story(shop):
        names = list(shop.machines)
        shop.say("ann", "bob", *map(str, range(300)))
        async with shop.awake(*names) as runtimes, shop.operator() as streams:
            await shop.level(*names)
            await asyncio.gather(*(sync(runtime, 30) for runtime in runtimes))
            found, _ = await shop.published(runtimes[0])
            assert len(found) == len({raw for _, raw in found})

            await shop.expire()
            start = await shop.last_seq()

            shop.add_late("dan")
            await until(lambda: shop.clock("bob") == shop.clock("ann"))
            async with shop.awake("dan") as (late,):
                await shop.level("dan", *names)
                assert shop.report(late).state == "up"
                await sync(late, 30)
            assert len(shop.bodies("dan")) == 300
            await asyncio.gather(*(sync(runtime, 30) for runtime in runtimes))
            found, _ = await shop.published(runtimes[0])
            assert len(found) <= len({raw for _, raw in found}) + 1  # the admission came twice

            end = await shop.last_seq()
            for seq in range(start + 1, end + 1):
                await streams.publish(shop.subject, (await streams.get_msg(shop.stream, seq)).data)
            await until(lambda: all(shop.report(each).state == "lying" for each in runtimes))
            assert "replayed" in shop.report(runtimes[1]).error
            await asyncio.gather(*(sync(runtime, 30) for runtime in runtimes))
            assert await shop.last_seq() == 2 * end - start
            assert not any(each.engine.reporter.current().faults for each in runtimes)

    asyncio.run(story(Shop(fleet, broker, "ann", "bob", "cat")))


def test_a_node_hears_the_first_request_of_one_that_it_has_just_admitted(
    fleet, broker, monkeypatch
):
    async def story(shop):
        shop.say("ann", "bob", "long ago")
        async with shop.awake("ann") as (ann,):
            await sync(ann, 30)
            await shop.expire()
            start = await shop.last_seq()
            shop.add_late("dan")
            while await shop.last_seq() == start:
                await asyncio.sleep(0.03)
            await shop.visit("dan")
            await sync(ann, 30)
        await shop.visit("dan")
        assert shop.bodies("dan") == ["long ago"]

    monkeypatch.setattr(log_upkeep, "_PAUSE_S", 3600.0)
    asyncio.run(story(Shop(fleet, broker, "ann", "bob")))


def test_two_gateways_carry_each_event_once_in_both_directions(fleet, broker):
    async def story(shop):
        address, names = free_address(), list(shop.machines)
        with shop.machines["ssh"].open() as node:
            key = node.me
        for name in ("one", "two"):
            with shop.machines[name].open() as node:
                save_dial(node, Dial(key, at=address))
        async with shop.awake("ssh", listen=address), shop.awake("one", "two", "far") as runtimes:
            for number in range(4):
                last = shop.say("ssh", "far", f"out {number}")
                await until(lambda: len(shop.bodies("far")) == 2 * number + 1)  # noqa: B023
                shop.say("far", "ssh", f"back {number}")
                await shop.level(*names)
            found, _ = await shop.published(runtimes[2])
            with shop.team("ssh") as team, team.node.transaction():
                erase_event(team, last)
            await until(lambda: "[erased]" in shop.bodies("far"))
            await asyncio.gather(*(sync(runtime, 30) for runtime in runtimes))
            assert b"out 3" not in (await shop.published(runtimes[2]))[1]
        sent = [raw for _, raw in found if b"out " in raw]
        # A gateway that is slow may lose its place to the other, which repeats one event.
        assert len(set(sent)) == 4 and len(sent) <= 5 and len(shop.bodies("ssh")) == 8

    asyncio.run(story(Shop(fleet, broker, "ssh", "one", "two", "far", without_broker=["ssh"])))


def test_mail_waits_while_the_broker_is_full_or_down(fleet, tmp_path):
    async def story(shop, server):
        await shop.visit("ann", "bob")
        bodies = [f"{number} " + "x" * 100_000 for number in range(8)]
        shop.say("ann", "bob", *bodies)
        report = await shop.visit("ann")
        assert (report.state, report.is_level) == ("full", False)
        await shop.visit("bob")
        assert len(shop.bodies("bob")) < 8
        server.kill()
        assert (await shop.visit("ann")).state == "down"
        server.jetstream = ""
        server.start()
        await shop.visit("ann")
        assert (await shop.visit("bob")).state == "up"
        assert shop.bodies("bob") == bodies

    with Broker(tmp_path / "broker", jetstream="max_file_store: 300KB") as broker:
        asyncio.run(story(Shop(fleet, broker, "ann", "bob"), broker.servers[0]))


def test_a_restored_node_gets_back_what_it_had_read_and_its_fork_travels(fleet, broker, tmp_path):
    async def story(shop):
        store = shop.machines["bob"].home.store
        shutil.copy(store, tmp_path / "backup")
        shop.say("ann", "bob", "from ann")
        shop.say("bob", "ann", "lost by bob")
        await shop.visit("ann", "bob")
        shutil.copy(tmp_path / "backup", store)
        shop.say("bob", "ann", "after the restore")
        await shop.visit("bob", "ann", "bob")
        assert shop.clock("ann") == shop.clock("bob")
        assert sorted(shop.bodies("bob")) == ["after the restore", "from ann", "lost by bob"]

    asyncio.run(story(Shop(fleet, broker, "ann", "bob")))


def test_a_flood_is_slowed_and_a_removed_node_is_not_heard(fleet, broker, monkeypatch):
    async def story(shop):
        await shop.visit("ann", "bob")
        async with shop.awake("ann", "bob") as (ann, bob):
            shop.say("bob", "ann", *map(str, range(20)))
            await until(lambda: bob.store.key.public in ann.engine.reporter.current().slowed)
            shop.say("bob", "ann", "slowed")
            await until(lambda: "slowed" in shop.bodies("ann"))
            await shop.level("ann", "bob")
        with shop.machines["ann"].open() as node:
            membership.remove_node(node, Caller(), "bob")
        shop.say("bob", "ann", "after the removal")
        await shop.visit("bob", "ann")
        assert "after the removal" not in shop.bodies("ann")

    monkeypatch.setitem(peer_limits.LIMITS, "events", (10, 30))
    asyncio.run(story(Shop(fleet, broker, "ann", "bob")))
