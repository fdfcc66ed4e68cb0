"""What a laptop sees of a server: its lists, its agents' states, and the nodes in between."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from relayd.seats.caller import user_name
from relayd.status.single_points import parts_without
from relayd_api.client import Client
from relayd_auth.errors import Refused
from tests.support.control import Site, reaches
from tests.support.processes import eventually
from tests.support.puppet import Puppet


@pytest.mark.quick
def test_a_node_is_named_only_if_others_lose_each_other_without_it():
    def joined(links, absent=None):
        reach = {a: (peers | {a}) - {absent} for a, peers in links.items() if a != absent}
        for middle in reach:
            for peers in reach.values():
                peers |= reach[middle] if middle in peers else set()
        return {(a, b) for a, peers in reach.items() for b in peers}

    chance = random.Random(1)
    for _ in range(200):
        links = {key: set() for key in range(chance.randint(2, 7))}
        for _ in range(chance.randint(0, 9)):
            a, b = chance.sample(sorted(links), 2)
            links[a].add(b)
            links[b].add(a)
        for absent in links:
            parts = parts_without(links, absent)
            cut = {(a, b) for p in parts for q in parts if p != q for a in p for b in q}
            assert cut == {p for p in joined(links) - joined(links, absent) if absent not in p}


def test_a_laptop_between_two_servers_is_named_until_they_are_linked(fleet):
    one, laptop = fleet.line(one="ann", laptop="lea")
    two = fleet.machine("two")
    assert laptop.json("status")["advice"] == []
    two.join(one)
    fleet.settle([one, two, laptop])
    laptop.run("peer", "link", "two", "--via", two.tunnel)
    two.run("peer", "remove", "one")

    def named(machine):
        nodes = machine.json("status")["teams"][0]["nodes"]
        return {node["name"]: node["separates"] for node in nodes if node["separates"]}

    for machine in (laptop, one, two):
        eventually(lambda m=machine: named(m) == {"laptop": [["one"], ["two"]]}, "the laptop")
    laptop.run("down")
    said = "While laptop is away, one is cut off from two"
    assert said in one.run("status", "--check").out
    assert said in two.run("doctor", code=None).out
    Path(one.home.config).write_text('[links]\nhubs = ["Laptop"]\n')
    assert one.json("status")["advice"] == []

    two.run("peer", "link", "one", "--via", one.tunnel)
    for machine in (one, two):  # The ring is whole, though the laptop still sleeps.
        eventually(lambda m=machine: named(m) == {}, "no node to be named")


def test_lists_and_states_cross_a_hub_for_those_whom_a_rule_allows(fleet):
    far, hub, laptop = fleet.line(server="sam", hub="hal", laptop="lea")
    server, me = Site(far), f"{user_name()}@laptop"
    Path(far.home.config).write_text('[agent.own]\nargv = ["sh", "-c", "secret"]\n')
    agent = Puppet(far)
    agent.run("seat", "claim", "builder")
    task = agent.json("task", "add", "Mend the cart")["id"]
    agent.run("task", "claim", task)
    repository, author = far.folder / "shop", ("-c", "user.name=a", "-c", "user.email=a@b")
    for command in (
        ["init", repository],
        ["-C", repository, *author, "commit", "--allow-empty", "-mx"],
        ["-C", repository, "worktree", "add", f"{far.home.worktrees}/shop-{task[:12]}"],
        ["-C", repository, "worktree", "add", f"{far.home.worktrees}/other-{'0' * 12}"],
    ):
        subprocess.run(["git", *command], env=far.env, check=True, capture_output=True)
    fleet.settle([far, hub, laptop])
    reaches(Site(laptop), server)

    agent.hook("UserPromptSubmit")
    row = rf"builder +server +claude +thinking, not_here +\d+s +{task[:12]} Mend the cart"
    eventually(lambda: re.search(row, laptop.run("status").out), "the agent's row")
    since = laptop.seats()["builder"]["since"]
    assert "in contact now" not in laptop.run("seat", "list").out
    assert "in contact now" in laptop.run("status", "--verbose").out

    assert "policy add allow" in laptop.run("agents", "--node", "server", code=4).err
    server.rule("allow", "peek", me, "builder")
    assert [each["seat"] for each in laptop.json("seat", "history", "builder")] == ["builder"]
    with Client(laptop.home) as client:
        shop = client.team("shop")
        with pytest.raises(Refused):
            shop.seat_history("server")
        server.rule("allow", "spawn", me)
        assert [each.task for each in shop.worktrees("server")] == [task[:12]]
        assert [each.outcome for each in shop.seat_history("server", since="1h")] == ["running"]
        assert "own" not in {each.name for each in shop.agents("laptop")}
    listed = laptop.run("agents", "--node", "server").out
    assert re.search(r"own +yes", listed) and "secret" not in listed
    assert task[:12] in laptop.run("worktree", "list", "--node", "server").out
    server.rule("deny", "peek", me, "builder")
    assert laptop.json("seat", "history", "--node", "server") == []
    assert server.story("builder") == [("list", "allowed", "shown")]
    assert laptop.seats()["builder"]["since"] == since

    far.run("down")
    gone = r"builder +server +claude +unreachable, not_here .* then thinking"
    eventually(lambda: re.search(gone, laptop.run("status").out), "the server to be away")
    assert "cannot be reached" in laptop.run("agents", "--node", "server", code=None).err
