import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from relayd_api.client import Client, SigningKey
from relayd_api.routes import control
from relayd_auth import errors
from relayd_sync.util.sockets import connect_unix
from tests.support.processes import eventually, free_address
from tests.support.spec import held_to_spec, operations_of
from tests.support.tmux import Tmux


@pytest.fixture
def pair(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    with Tmux(server) as tmux:
        bob = tmux.agent()
        server.run("seat", "claim", "bob", "--pid", str(bob.pid))
        yield laptop, server, bob


def rule(machine, effect, op):
    machine.run("policy", "add", effect, "--op", op, "--from", "alice@laptop")


def test_every_control_route(pair):
    laptop, server, bob = pair
    client, owner = Client(laptop.home), Client(server.home)
    asked, looked = held_to_spec(client), held_to_spec(owner)
    alice = client.team("shop", "alice")
    with pytest.raises(errors.Refused, match="No rule"):
        alice.peek("bob")
    rule(server, "allow", "*")
    assert "for shortcuts" in alice.peek("bob@server").text
    assert alice.poke("bob", "hello").outcome in ("taken", "waiting")
    assert eventually(lambda: bob.submitted)[0].startswith("alice@laptop")
    assert alice.press("bob", "Down").outcome == "pressed"
    argv = json.dumps([sys.executable, "-c", "input()"])
    (server.folder / ".relayd/config.toml").write_text(f"[agent.idler]\nargv = {argv}\n")
    server.run("team", "create", "shop", "--project", server.folder)
    assert alice.spawn("Idler", "carol", node="server").outcome == "spawned"
    assert alice.stop("bob", force=True).process_gone
    assert [e.decision for e in owner.audit("alice@laptop", op="peek")] == ["denied", "allowed"]
    assert owner.approvals() == []
    assert asked | looked == operations_of(control)
    for bad in (
        lambda: alice.poke("bob", " "),
        lambda: alice.peek("bob", timeout=-1),
        lambda: owner.audit(since_s="inf"),
    ):
        with pytest.raises(errors.BadInput):
            bad()


def test_waiting_for_a_person_and_withdrawing(pair):
    laptop, server, _ = pair
    rule(server, "ask", "peek")
    address, owner = free_address(), Client(server.home)
    laptop.run("up", "--http", address)
    public = laptop.json("key", "new", "bot.key")["key"]
    laptop.run("key", "grant", public, "--seat", "alice")
    client = Client(url=f"http://{address}", key=SigningKey.load(laptop.folder / "bot.key"))
    bot = client.team("shop")
    eventually(lambda: all(node.reachable for node in client.status().teams[0].nodes))
    for forbidden in (client.audit, client.approvals, lambda: bot.poke("bob", "hi")):
        with pytest.raises(errors.Refused):
            forbidden()

    def approve(said):
        server.as_person("approve", said.split()[-1], "--yes")

    assert "for shortcuts" in bot.peek("bob", waiting=approve).text
    with pytest.raises(errors.Refused, match="denied"):
        bot.peek("bob", waiting=lambda said: server.run("deny", said.split()[-1]))
    with pytest.raises(errors.TimedOut, match="expired"):
        bot.peek("bob", timeout=0.2)

    with connect_unix(laptop.home.api_socket) as leaver:
        leaver.sendall(
            b"POST /v1/teams/shop/seats/bob/peek HTTP/1.1\r\nhost: x\r\ncontent-length: 16\r\n\r\n"
            b'{"from":"alice"}'
        )
        eventually(owner.approvals)
    eventually(lambda: "withdrew" in owner.audit()[-1].reason)
    assert owner.approvals() == []

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(bot.peek, "bob")
        eventually(owner.approvals)
        laptop.run("key", "revoke", public)
        assert isinstance(waiting.exception(20), errors.Unauthenticated)
    eventually(lambda: not owner.approvals())
