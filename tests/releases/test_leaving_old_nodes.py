"""A new node leaves a team of released nodes, and comes back."""

from tests.support.processes import eventually
from tests.support.releases import machine_running


def test_an_old_node_sees_the_seats_go_and_takes_the_node_back(fleet, release):
    old, new = machine_running(fleet, "old", release), fleet.machine("new")
    old.run("team", "create", "shop")
    old.run("seat", "add", "alice")
    new.join(old)
    new.run("seat", "add", "bob")
    new.send("bob", "alice", "last words")
    assert new.json("team", "leave")["told"] == ["old"]
    assert old.bodies() == ["last words"] and list(old.seats()) == ["alice"]
    new.join(old)
    new.run("seat", "add", "bob")
    new.send("bob", "alice", "back")
    eventually(lambda: "back" in old.bodies())
