import random
from contextlib import suppress

import pytest

from relayd.access import policy
from relayd.access.node_names import NodeRename, rename_node
from relayd.mail import inbox
from relayd.seats.caller import SCRIPT
from relayd.seats.directory import Seats
from relayd.seats.manage import add_seat
from relayd.seats.rename import rename_seat
from relayd.store import projections
from relayd.teams.directory import team_by_id
from relayd_api.client import Client
from relayd_auth.errors import Refused
from relayd_auth.policy import AccessRequest
from tests.support.mail import send
from tests.support.puppet import Puppet
from tests.tasks.nodes import Nodes


@pytest.mark.long
def test_a_renamed_seat_keeps_its_agent_mail_task_and_room(fleet):
    desk, lab = fleet.line(desk="alice", lab="bob")
    agent = Puppet(lab)
    agent.run("seat", "claim", "bob")
    before = desk.json("send", "bob", "before", "--as", "alice")["id"]
    task = agent.json("task", "add", "Ship it", "--assignee", "bob")["id"]
    agent.run("task", "claim", task)
    lab.run("seat", "add", "other")
    agent.run("room", "create", "plan")
    agent.run("room", "join", "plan")
    fleet.settle([desk, lab])

    assert "may not" in agent.run("seat", "rename", "other", "x", code=4).err
    assert "may not" in agent.run("node", "rename", "x", code=4).err
    assert "Run this on lab" in desk.run("seat", "rename", "bob", "x", code=4).err
    assert "leads to the seat alice" in lab.run("seat", "rename", "bob", "Alice", code=4).err
    assert "leads to the node desk" in lab.run("node", "rename", "desk", code=4).err
    agent.run("seat", "rename", "bob", "maker")
    lab.run("node", "rename", "lab", "rack")
    with Client(lab.home) as client:
        assert client.team("shop").rename_seat("bob", "builder").name == "builder"
        assert client.rename_node("shed").node == "shed"
    fleet.settle([desk, lab])

    assert {name: s["node"] for name, s in desk.seats().items()} == {
        "alice": "desk",
        "builder": "shed",
        "other": "shed",
    }
    addresses = ["bob@lab", "maker@rack", "builder"]
    for address in addresses:
        assert desk.json("send", address, address, "--as", "alice")["to"] == ["builder"]
    desk.run("room", "post", "plan", "@builder look", "--as", "alice")
    fleet.settle([desk, lab])
    assert agent.json("whoami")["seat"] == "builder"
    bodies = [m["body"] for m in agent.json("inbox") if m["from"] == "alice"]
    assert bodies == ["before", *addresses, "@builder look"]
    assert lab.json("receipts", before)[0]["seat"] == "builder"
    assert [hit["id"] for hit in lab.json("search", "to:builder before")] == [before]
    assert lab.json("seat", "history", "builder")[0]["seat"] == "builder"
    assert agent.json("task", "done", task)["assignee"] == "builder"
    lab.run("policy", "add", "allow", "--op", "stop", "--from", "alice@desk", "--target", "maker")
    stopped = desk.json("stop", "builder", "--force", "--as", "alice")
    assert stopped["seat"] == "builder"
    assert [entry["op"] for entry in lab.json("audit", "--target", "builder")] == ["stop"]
    assert Puppet(lab).json("seat", "claim", "builder")["name"] == "builder"
    assert desk.json("seat", "add", "builder", "--takeover")["name"] == "builder"
    assert desk.json("whoami", "--as", "maker")["seat"] == "builder"


@pytest.mark.quick
def test_rules_stay_with_a_seat_and_a_new_name_brings_no_right(fleet):
    with Nodes(fleet, "ann", "bob") as nodes:
        ann, bob = nodes.nodes.values()

        def rule(effect, op, sender, target):
            pattern = policy.parse_pattern(bob, op, "shop", sender, target)
            return policy.add_rule(bob, effect, pattern, None)

        def decided(op):
            asked = AccessRequest(op, nodes.team.hex(), "ann", ann.me.hex(), "bob")
            return policy.decide(bob, asked).effect

        rule("allow", "peek", "ann@ann", "bob")
        rule("allow", "stop", "boss@*", "*")
        rule("allow", "keys", "ann@ann", "sandbox")
        rule("allow", "spawn", "ann@ann", "*")
        rule("deny", "spawn", "boss@*", "*")
        rename_seat(nodes["ann"].team, "ann", "boss", SCRIPT)
        rename_seat(nodes["bob"].team, "bob", "sandbox", SCRIPT)
        rename_node(ann, SCRIPT, NodeRename("desk"))
        nodes.sync()
        added = rule("allow", "poke", "boss@*", "sandbox")
        assert (added.sender, added.target) == ("boss@desk", "sandbox")
        effects = [decided(op) for op in ("peek", "poke", "stop", "keys", "spawn")]
        assert effects == ["allow", "allow", "deny", "deny", "deny"]


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(4))
def test_renames_made_apart_converge_and_lose_no_mail(fleet, seed):
    chance, names = random.Random(seed), ["a", "b", "c", "x", "y", "z"]
    with Nodes(fleet, "a", "b", "c") as nodes:
        everyone, sent = list(nodes.nodes.values()), set()

        def seats_of(node):
            return Seats(team_by_id(node, nodes.team))

        def view(node):
            seats = seats_of(node)
            reached = [(s.name, s.node) if (s := seats.reached_by(n)) else None for n in names]
            addresses = {seats.address(s.name, s.node): (s.name, s.node) for s in seats.open}
            assert len(addresses) == len(seats.open)
            for address, mailbox in addresses.items():
                assert (seats.find(address).name, seats.find(address).node) == mailbox
            return seats.team.members, reached, addresses

        for _ in range(50):
            first, node = chance.choice(list(nodes.nodes.items()))
            seats, name, roll = seats_of(node), chance.choice(names), chance.random()
            with suppress(Refused):
                if roll < 0.35:
                    rename_seat(seats.team, f"{first}@{node.me.hex()}", name, SCRIPT)
                elif roll < 0.45:
                    rename_node(node, SCRIPT, NodeRename(name))
                elif roll < 0.55:
                    add_seat(seats.team, name)
                elif roll < 0.8 and seats.reached_by(name):
                    sent.add(send(seats.team, f"{first}@{node.me.hex()}", name, "hello").id)
                else:
                    nodes.carry(chance.choice(everyone), node)
        nodes.sync()
        projections.rebuild(everyone[0])
        assert view(everyone[0]) == view(everyone[1]) == view(everyone[2])
        seats = seats_of(everyone[0])
        assert sent and sent <= {m.id.hex() for s in seats.open for m in inbox.unread(seats, s)}
