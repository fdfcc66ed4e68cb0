"""The connection, against a real nats-server."""

import asyncio

import pytest

from relayd_sync.broker.connection import connect
from relayd_sync.broker.errors import BrokerDown, BrokerFull, StreamMissing, SubjectChanged
from tests.support.nats import Broker


def test_a_stream_stores_reads_and_forgets(broker):
    async def use():
        async with connect(broker.setting) as one, connect(broker.setting) as other:
            made = await one.ensure_stream("S", ["s.>"], max_age_s=60)
            assert await other.ensure_stream("S", ["s.>"]) == made
            async with one.read("S", "s.>") as deliveries:
                assert (await anext(deliveries)).messages == []
                assert await other.publish("s.a", b"1") == 1
                assert [each.data for each in (await anext(deliveries)).messages] == [b"1"]
            with pytest.raises(SubjectChanged):
                await one.publish("s.a", b"2", after=0)
            # This is more than the server sends before it waits for the reader.
            for _ in range(40):
                await one.publish("s.b", bytes(one.max_payload))
            await one.publish("s.a", bytes(one.max_payload), after=1)
            assert [each.seq for each in await other.read_stored("S", "s.>", 2)] == [*range(2, 43)]
            assert await other.read_stored("S", "s.>", 43) == []
            for seq in (42, 42, 99):
                await one.delete("S", seq)
            await one.purge("S", "s.b")
            assert (await one.last_message("S", "s.a")).data == b"1"
            assert await one.last_message("S", "s.b") is await one.message("S", 2) is None
            heard = asyncio.Queue()
            async with one.subscribe("live.*", lambda *message: heard.put_nowait(message)):
                await one.broadcast("live.own", b"")
                await other.broadcast("live.other", b"hello")
                assert await heard.get() == ("live.other", b"hello")
            await asyncio.to_thread(broker.servers[0].wipe)
            assert isinstance(await one.wait_until_lost(), BrokerDown)
        async with connect(broker.setting) as again:
            with pytest.raises(StreamMissing):
                await again.last_message("S", "s.a")
            assert (await again.ensure_stream("S", ["s.>"])).created != made.created

    asyncio.run(use())


def test_a_full_server_and_a_dead_one_are_told_apart(tmp_path):
    async def fill():
        async with connect(broker.setting) as connection:
            await connection.ensure_stream("S", ["s"])
            for _ in range(20):
                await connection.publish("s", bytes(100_000))

    with Broker(tmp_path, jetstream="max_file_store: 1MB") as broker, pytest.raises(BrokerFull):
        asyncio.run(fill())
    with pytest.raises(BrokerDown, match="Connection refused"):
        asyncio.run(fill())
