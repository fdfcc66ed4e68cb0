"""Lists of large messages arrive whole, and the daemon holds little of them at a time."""

import httpx
import psutil
import pytest

from relayd.daemon.record import running_daemon
from relayd_api.client import Client
from relayd_api.client_wire import read_items

BODY = "word\n\u2028é " * 95_000


def test_every_list_of_large_messages_is_streamed(fleet):
    (machine,) = fleet.line(solo="alice")
    machine.run("seat", "add", "bob")
    machine.run("up")
    daemon = psutil.Process(running_daemon(machine.home).pid)
    with Client(machine.home) as client:
        alice, bob = client.team("shop", "alice"), client.team("shop", "bob")
        ids = [alice.send("bob", BODY).id]
        ids += [alice.send("bob", BODY, reply_to=ids[0]).id for _ in range(39)]
        before = daemon.memory_info().rss
        for messages in (alice.iter_history(1000), alice.iter_thread(ids[0])):
            assert next(messages).id == ids[0]
            assert daemon.memory_info().rss - before < 30 * len(BODY)
            assert [each.id for each in messages if each.body == BODY] == ids[1:]

        # As the client of version 0.1.0 reads it.
        whole = client.call(list[dict], "GET", "/teams/shop/messages", limit=1000)
        assert [each["id"] for each in whole] == ids
        assert [hit.body for hit in client.search("word", limit=3)] == [BODY] * 3

        with client.stream("POST", "/teams/shop/inbox/fetch", json={"seat": "bob"}) as response:
            next(response.iter_bytes())
        assert [each.id for each in bob.fetch(1000)] == ids
        assert bob.fetch() == []


@pytest.mark.parametrize("sent", [b'["a","b"]', b'["a"\n,"b"\n]'])
@pytest.mark.quick
def test_the_client_reads_the_lists_of_old_and_new_daemons(sent):
    response = httpx.Response(200, content=(bytes([byte]) for byte in sent))
    assert list(read_items(response, list[str])) == ["a", "b"]
