import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from relayd.daemon.record import running_daemon
from relayd_api import openapi, routes
from relayd_api.client import Client, Draft, SigningKey
from relayd_auth import errors
from relayd_auth.requests import SignRequests
from relayd_sync.util.sockets import connect_unix
from tests.support.processes import free_address
from tests.support.spec import SPEC, SPEC_FILE, held_to_spec, operations_of


@pytest.mark.quick
def test_the_description_is_current():
    again = "python -m relayd_api.openapi > api/openapi.yaml"
    assert SPEC_FILE.read_bytes() == openapi.render(), again


def test_the_limits_that_a_message_is_described_with_are_those_enforced(solo):
    solo.run("up")
    alice = Client(solo.home).team("shop", "alice")
    described = SPEC["components"]["schemas"]["NewMessage"]["properties"]
    for field in ("body", "subject", "summary", "key"):
        most = described[field].get("anyOf", [described[field]])[0]["maxLength"]
        alice.send("bob", **{"body": "Hello", field: "x" * most})
        with pytest.raises(errors.TooLarge, match="limit"):
            alice.send("bob", **{"body": "Hello", field: "x" * (most + 1)})


@pytest.mark.quick
def test_every_route_on_the_socket(solo):
    solo.run("up")
    client = Client(solo.home)
    succeeded = held_to_spec(client)
    alice, bob = client.team("shop", "alice"), client.team("SHOP", "bob")
    assert client.status().daemon.running and client.sync(5).links == []
    assert client.create_team("lab").id == client.create_team("lab").id
    assert [team.name for team in client.teams()] == ["lab", "shop"]
    assert alice.add_seat("zoë", ["a"]).tags == ["a"]
    assert alice.retag("zoë", add=["b"], remove=["a"]).tags == ["b"]
    alice.remove_seat("zoë")
    assert {seat.name for seat in alice.seats(all=True)} == {"alice", "bob"}
    assert alice.prune_seats(dry_run=True).removed == []
    assert {seat.name for seat in alice.seats()} == {"alice", "bob"}

    with pytest.raises(errors.TimedOut):
        bob.wait(0)
    body = "one\r\n\u2028\x85two"
    with ThreadPoolExecutor() as pool, bob.events() as events:
        waiting = pool.submit(bob.wait)
        first = alice.send("bob", body, key="k").id
        cursor, message = next(events)
        assert (message.id, message.body, waiting.result().unread) == (first, body, 1)
    assert alice.send("bob", body, key="k").duplicate
    reply = bob.send("alice", "yes", reply_to=first[:10]).id
    assert [m.id for m in alice.thread(reply)] == [first, reply]
    assert alice.message(first).body == body and [m.id for m in bob.unread()] == [first]
    assert alice.receipts(first)[0].state == "replicated"
    assert [m.id for m in bob.fetch()] == [first] and bob.fetch() == []
    assert alice.read(reply)[0].body == "yes" and bob.receipts(reply)[0].state == "read"
    bob.ack(first)
    assert alice.receipts(first)[0].state == "acked"

    drafts = [Draft(to="bob", body=str(n)) for n in range(70)]
    with pytest.raises(errors.NotFound, match="Message 71"):
        alice.send_batch([*drafts, Draft(to="nobody", body="x")])
    assert len(alice.history()) == 2
    batch = [each.id for each in alice.send_batch(drafts)]
    with bob.events(cursor) as events:
        assert [next(events)[1].id for _ in range(71)] == [reply, *batch]
    assert alice.retract(first).already_read_by == ["bob"]
    answer = bob.reply(batch[0], "seen").id
    assert [(m.id, m.reply_to) for m in alice.fetch()] == [(answer, batch[0])]
    alice.add_seat("carl")
    assert alice.rename_seat("carl", "karl").name == "karl"
    assert client.rename_node("desk").node == "desk"
    assert "relayd_store_bytes" in client._http.get("/metrics").text
    families = ("node", "metrics", "teams", "seats", "messages", "inbox", "events")
    assert succeeded == operations_of(*(getattr(routes, name) for name in families))

    messages = "/teams/shop/messages"
    for status, method, path, how in [
        (404, "GET", "/nothing", {}),
        (405, "PUT", messages, {}),
        (400, "POST", messages, {"content": b'{"to": "\xff"'}),
        (400, "POST", messages, {"json": {"to": "bob", "body": "x", "form": "alice"}}),
        (403, "POST", messages, {"json": {"to": "bob", "body": "x"}}),
        (413, "POST", messages, {"json": {"from": "bob", "to": "bob", "body": "x" * 2**21}}),
        (400, "GET", f"{messages}?limit=-1", {}),
        (400, "GET", "/teams/shop/inbox/wait?seat=bob&timeout=nan", {}),
        (400, "GET", "/teams/shop/events", {"headers": {"last-event-id": "x"}}),
        (404, "GET", f"/teams/lab/messages/{first}", {}),
    ]:
        assert client._http.request(method, path, **how).status_code == status, (method, path)

    # A reader that leaves part-way has not read its mail.
    large = [bob.send("alice", "x" * 2**20).id for _ in range(3)]
    with connect_unix(solo.home.api_socket) as leaver:
        leaver.sendall(
            b"POST /v1/teams/shop/inbox/fetch HTTP/1.1\r\nhost: x\r\ncontent-length: 16\r\n\r\n"
            b'{"seat":"alice"}'
        )
        assert leaver.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
    with bob.events() as events:
        late = solo.send("alice", "bob", "from a command", "--team", "shop")
        assert next(events)[1].id == late
        assert [m.id for m in alice.unread()] == large
        solo.run("down")
        assert running_daemon(solo.home) is None
    with pytest.raises(errors.Unreachable):
        client.status()


def test_a_granted_key_over_tcp(solo):
    address = free_address()
    solo.run("up", "--http", address)
    url, owner = f"http://{address}", Client(solo.home)
    owner.create_team("lab")
    owner.team("lab").add_seat("eve")
    secret = owner.team("lab", "eve").send("eve", "secret").id
    public = solo.json("key", "new", "bot.key")["key"]
    solo.run("key", "new", "bot.key", code=4)
    key = SigningKey.load(solo.folder / "bot.key")
    client = Client(url=url, key=key)
    held_to_spec(client)
    bot = client.team("shop")
    with pytest.raises(errors.Unauthenticated, match="no seat"):
        client.status()
    solo.run("key", "grant", public, "--seat", "bob", "--team", "shop")
    assert [(g["key"], g["seat"]) for g in solo.json("key", "list")] == [(public, "bob")]

    assert bot.message(bot.send("alice", "hi").id).sender == "bob"
    assert [team.name for team in client.status().teams + client.teams()] == ["shop", "shop"]
    alice = client.team("shop", "alice")
    for forbidden in (alice.fetch, alice.unread, client.sync, lambda: bot.add_seat("x")):
        with pytest.raises(errors.Refused) as refusal:
            forbidden()
        assert refusal.value.http_status == 403
    hidden, unknown = (client._http.get(f"/teams/{name}/messages") for name in ("lab", "né"))
    assert (hidden.status_code, hidden.content) == (404, unknown.content)
    for look in (bot.message, bot.thread, bot.receipts, bot.read, bot.ack):
        with pytest.raises(errors.NotFound, match="has no message"):
            look(secret)

    with httpx.Client(trust_env=False, headers={"connection": "close"}) as raw:
        target = f"{url}/v1/teams/shop/messages"
        request = raw.build_request("POST", target, json={"to": "alice", "body": "pay 1"})
        assert raw.send(request).status_code == 401
        next(SignRequests(key).auth_flow(request))
        altered = request.content.replace(b"1", b"9")
        assert raw.post(target, content=altered, headers=request.headers).status_code == 401
        assert [raw.send(request).status_code for _ in range(2)] == [201, 401]
        solo.run("down")
        solo.run("up")
        assert "a replay of an earlier one" in raw.send(request).json()["detail"]

    with ThreadPoolExecutor() as pool, bot.events() as events:
        waiting = pool.submit(bot.wait, 60)
        solo.run("key", "revoke", public[:12])
        assert list(events) == []
        assert isinstance(waiting.exception(20), errors.Unauthenticated)
