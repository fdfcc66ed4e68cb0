import pytest

from tests.support.processes import eventually


def test_first_use_makes_the_node_and_names_the_next_step(fleet):
    new = fleet.machine("new", init=False)
    assert "relayd team create" in new.run("seat", "add", "bob", code=3).err
    assert new.json("team", "create", "Shop") == new.json("team", "create", "SHOP")
    assert "Nothing is wrong" in new.run("status", "--problems", "--check").out


@pytest.mark.quick
def test_the_team_is_the_one_named_else_the_projects(solo):
    (inside := solo.folder / "lab" / "src").mkdir(parents=True)
    (beside := solo.folder / "lab-2").mkdir()
    solo.run("team", "create", "lab", "--project", "lab")
    assert "lab, shop" in solo.run("seat", "list", cwd=beside, code=2).err
    assert solo.json("seat", "list", cwd=inside) == []
    assert len(solo.json("seat", "list", cwd=inside, env={"RELAYD_TEAM": "shop"})) == 2
    assert solo.json("seat", "list", "--team", "LAB", env={"RELAYD_TEAM": "shop"}) == []


def test_a_team_cannot_be_renamed_to_another_ones_name(solo):
    solo.run("team", "create", "lab")
    solo.run("team", "rename", "lab", "Shop", code=4)
    solo.run("team", "rename", "lab", "works")
    assert [team["name"] for team in solo.json("team", "list")] == ["shop", "works"]


def test_a_machine_that_is_away_is_not_wrong_and_its_mail_waits(fleet):
    a, b = fleet.line(a="alice", b="bob")
    assert "lives on b" in a.run("inbox", "--as", "bob", code=4).err
    b.run("down")
    eventually(lambda: "last heard" in a.seats()["bob"]["reason"])
    seats = {seat["name"]: seat for seat in a.json("status", "--check")["teams"][0]["seats"]}
    assert (seats["alice"]["state"], seats["bob"]["state"]) == ("offline", "not_here")
    assert seats["bob"]["node"] == "b" and seats["bob"]["last_heard"]
    assert "not_here" in a.run("status").out

    sent = a.run("send", "bob", "link cut", "--as", "alice", "--json")
    assert "has not left this machine" in sent.err
    assert a.receipts(sent.json()["id"]) == {"bob": "stored"}
    b.run("up")
    eventually(lambda: a.receipts(sent.json()["id"]) == {"bob": "replicated"})

    b.run("down")
    assert "has not left this machine" in b.run("send", "alice", "no daemon", "--as", "bob").err
    assert "relayd up" in b.run("status", "--check", code=1).out
    b.run("status")
    b.run("sync")
    assert a.bodies() == ["link cut", "no daemon"]


def test_a_takeover_moves_unread_mail_and_a_removal_ends_membership(fleet):
    a, b = fleet.line(a="alice", b="bob")
    message = a.send("alice", "bob", "unread")
    assert "--takeover" in a.run("seat", "add", "bob", code=4).err
    a.run("seat", "add", "bob", "--takeover")
    assert [each["id"] for each in a.json("inbox", "--as", "bob")] == [message]
    b.run("seat", "add", "carol")
    fleet.settle([a, b])
    assert b.receipts(message) == {"bob": "read"}
    b.run("inbox", "--as", "bob", code=4)

    b.run("team", "invite", code=4)
    b.run("team", "remove-node", "a", code=4)
    a.run("team", "remove-node", "B")
    a.run("send", "carol", "x", "--as", "alice", code=3)
    eventually(lambda: b.run("status", "--check", code=None).code == 1)
    token = a.run("team", "invite").out.strip()
    assert "never returns" in b.run("team", "join", token, "--at", a.address, code=4).err
    assert b.bodies() == ["unread"]
