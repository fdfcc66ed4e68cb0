"""A real nats-server that holds malformed messages, is full, or lies behind a slow link."""

import asyncio
import random
from contextlib import asynccontextmanager, suppress

import msgspec

from relayd.access import membership
from relayd.links.sync_now import sync
from relayd.seats.caller import Caller
from relayd_auth.keys import SigningKey
from relayd_sync.broker import core_connection, fragments, sealing
from relayd_sync.broker.connection import connect
from relayd_sync.broker.errors import BrokerFull
from relayd_sync.broker.file_index import FileOffer, FileWant
from relayd_sync.broker.join_messages import JoinQuestion, JoinSubjects
from relayd_sync.broker.log_messages import (
    Checkpoint,
    Deletion,
    Ending,
    LogBatch,
    Piece,
    RepairRequest,
    Turn,
)
from relayd_sync.broker.log_reader import LogReader
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.packets import Heartbeat, Packet
from relayd_sync.broker.settings import BrokerSetting
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.files.reference import FileRef
from relayd_sync.replication.frames import SignalFrame
from tests.broker.test_log_stream import Shop, brisk, until  # noqa: F401
from tests.files.test_transfer import attach, holds
from tests.support.nats import Broker

pack = msgspec.msgpack.encode
DEEP = b"\x91" * 20_000 + b"\xc0"


def spoiled(chance, good):
    """Bad forms of a well-formed value: cut, changed, too deep, and with text that is not UTF-8."""
    raw = pack(good)
    yield raw[: chance.randrange(len(raw))]
    for _ in range(4):
        at = chance.randrange(len(raw))
        yield raw[:at] + chance.randbytes(1) + raw[at + 1 :]
    is_map = raw[0] < 0x90
    yield bytes([raw[0] + 1]) + raw[1:] + b"\xa1x" * is_map + DEEP
    yield b"\x81\xa4type\xa2\xff\xfe" if is_map else b"\x91\xa2\xff\xfe"


def test_malformed_messages_of_every_sort_do_no_harm(fleet, broker):
    async def story(shop):
        chance, team, names = random.Random(0), shop.id, BrokerNames(shop.id)
        event = shop.say("ann", "bob", "before")
        await shop.visit("ann")
        async with shop.awake("ann", "bob") as (ann, bob), connect(broker.setting) as rogue:
            await sync(ann, 30), await sync(bob, 30)
            keys, key = ann.brokers.by_team[team].part(TeamKeys), ann.store.key
            target, stranger = bob.store.key.public, SigningKey(chance.randbytes(32))

            async def put(subject, *plain, send=rogue.publish):
                for each in plain:
                    await send(subject, await keys.seal(subject, each))
                for size in (0, 20, 200):
                    await send(subject, chance.randbytes(size))

            clock = shop.clock("ann")
            raw = await ann.store.read(lambda log: log.db.value("SELECT raw FROM events"))
            log = [
                x
                for part in (Piece(b"x", event), Ending(b"", None, [1, 2**62]))
                for x in (pack(part), *spoiled(chance, part))
            ]
            for said in (
                LogBatch([raw, b""]),
                RepairRequest(clock),
                Checkpoint(clock),
                Turn(True),
                Deletion([9]),
            ):
                for bad in spoiled(chance, said):
                    signer = chance.choice([key, stranger])
                    head = ["relayd.broker.log.1", team, signer.public, 1, len(log)]
                    log.append(pack(Ending(signer.sign(pack([*head, msgspec.Raw(bad)])))))
            await put(names.subject("log"), *log)

            ref = FileRef(bytes(32), 5, bytes(32))
            for record in (
                FileOffer(b"o", key.public, ref, team, 1024),
                FileWant(b"w", key.public, ref, 3, 0),
            ):
                await put(names.subject("file index", record.id))
                for number, bad in enumerate(spoiled(chance, record)):
                    subject = names.subject("file index", f"{record.id} {number}")
                    await rogue.publish(subject, await keys.seal(subject, bad))

            signal = SignalFrame(b"no signal", 0)
            packet = Packet(team, key.public, None, b"run", 1, Heartbeat(asks=True), signal)
            signed = [fragments.split(key.sign(x), 10**6)[0] for x in spoiled(chance, packet)]
            pieces = spoiled(chance, [b"id", 0, 1, b"x"])
            await put(names.subject("signals", b""), *signed, *pieces, send=rogue.broadcast)

            subject, secret = names.subject("keys"), sealing.derive_secret(team, "keys")
            grants = ["relayd.broker.grants.1", team, stranger.public, b"", {target: b""}]
            for bad in (pack(grants), *spoiled(chance, grants)):
                await rogue.publish(subject, sealing.encrypt(secret, subject, stranger.sign(bad)))
            await put(subject)

            subject = JoinSubjects(team, target).question(b"n")
            question = JoinQuestion(subject, stranger.public, b"n", b"guess", "eve", 2)
            for bad in (pack(question), *spoiled(chance, question)):
                await rogue.publish(subject, sealing.encrypt_for(target, stranger.sign(bad)))
            await put(subject)

            shop.say("ann", "bob", "after")
            for runtime in (ann, bob):
                await sync(runtime, 10)
                assert not runtime.jobs._failures
                assert shop.report(runtime).state == "lying"
            assert shop.bodies("bob") == ["before", "after"]
            with shop.team("bob") as seen:
                assert len(seen.roster) == 2

    asyncio.run(story(Shop(fleet, broker, "ann", "bob")))


def test_a_want_from_before_a_wipe_causes_one_upload(fleet, broker):
    async def story(shop):
        names = BrokerNames(shop.id)
        async with shop.awake("ann") as (runtime,), connect(broker.setting) as rogue:
            await sync(runtime, 30)
            await until(lambda: runtime.files.held)
            subject, keys = (
                names.subject("file index", b"w"),
                runtime.brokers.by_team[shop.id].part(TeamKeys),
            )
            (file,) = runtime.files.held
            want = FileWant(b"w", next(iter(file.needed_by)), file.ref, 0, seen=10**6)
            await rogue.publish(subject, await keys.seal(subject, pack(want)))
            await sync(runtime, 5)
            assert (await rogue.stream_state(names.stream("files"))).last_seq <= 4
        await shop.visit("bob")
        assert holds(shop.machines["bob"], b"some text")

    shop = Shop(fleet, broker, "ann", "bob")
    attach(shop.machines["ann"], "ann", "bob", b"some text")
    asyncio.run(story(shop))


def test_a_node_still_reads_a_full_broker_that_cannot_take_its_new_key(fleet, tmp_path):
    async def story(shop):
        await shop.visit("ann", "bob")
        shop.say("bob", "ann", "waiting")
        await shop.visit("bob")
        async with connect(broker.setting) as other:
            await other.ensure_stream("other", ["other"])
            for size in (100_000, 1000, 10):
                with suppress(BrokerFull):
                    while True:
                        await other.publish("other", bytes(size))
        with shop.machines["ann"].open() as node:
            membership.remove_node(node, Caller(), "cat")
        async with shop.awake("ann") as (runtime,):
            await sync(runtime, 30)
            session = runtime.brokers.by_team[shop.id]
            assert (session.report.state, session._attempts_begun) == ("full", 1)
        assert shop.bodies("ann") == ["waiting"]

    with Broker(tmp_path / "broker", jetstream="max_file_store: 300KB") as broker:
        asyncio.run(story(Shop(fleet, broker, "ann", "bob", "cat")))


def test_a_sync_that_loses_the_turn_takes_the_next(fleet, broker, monkeypatch):
    """The other node's turn ends just after this one has found it taken."""
    looks = iter([bytes(32)])
    holder = LogReader.turn_holder.fget
    monkeypatch.setattr(
        LogReader, "turn_holder", property(lambda x: next(looks, None) or holder(x))
    )

    async def story(shop):
        shop.say("ann", "bob", "first")
        async with shop.awake("ann") as (runtime,):
            await runtime.brokers.flush()
            assert b"first" in (await shop.published(runtime))[1]

    asyncio.run(story(Shop(fleet, broker, "ann", "bob")))


@asynccontextmanager
async def slow_link(server, bytes_per_s):
    """Give the setting of a link to the server that is this slow each way."""

    async def carry(source, sink):
        with suppress(OSError):
            while data := await source.read(16_384):
                await asyncio.sleep(len(data) / bytes_per_s)
                sink.write(data)
        sink.close()

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*server.address.split(":"))
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    listener = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield BrokerSetting((f"nats://127.0.0.1:{listener.sockets[0].getsockname()[1]}",))
    finally:
        listener.close()


def test_an_answer_that_waits_behind_a_slow_links_backlog_is_not_a_dead_broker(broker, monkeypatch):
    async def use():
        async with slow_link(broker.servers[0], 250_000) as setting, connect(setting) as slow:
            await slow.ensure_stream("S", ["s"])
            monkeypatch.setattr(core_connection, "TIMEOUT_S", 0.2)
            assert await slow.publish("s", bytes(200_000)) == 1
            async with slow.read("S", "s") as deliveries:
                assert (await slow.stream_state("S")).messages == 1
                assert len((await anext(deliveries)).messages) == 1

    asyncio.run(use())
