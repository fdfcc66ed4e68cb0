"""With several teams, names and ids choose the team, and reading spans them."""

import pytest

LAB = ("--team", "lab")


@pytest.fixture
def two(solo):
    """alice is in both teams, bob only in shop, and cy only in lab."""
    (solo.folder / "lab").mkdir()
    solo.run("team", "create", "lab", "--project", "lab")
    solo.run("seat", "add", "alice", *LAB)
    solo.run("seat", "add", "cy", *LAB)
    return solo


def where(messages):
    return [(each["team"], each["subject"]) for each in messages]


def test_reading_spans_the_teams_in_one_order(two):
    ids = [two.send(s, "alice", str(n)) for n, s in enumerate(["bob", "cy", "bob", "cy"])]
    every = [("shop", "0"), ("lab", "1"), ("shop", "2"), ("lab", "3")]
    assert where(two.json("history", "--limit", "3")) == every[1:]
    assert where(two.json("history", cwd=two.folder / "lab")) == every[1::2]
    assert where(two.json("inbox", "--list", "--seat", "alice")) == every
    assert two.json("wait", "--as", "alice")["unread"] == 4
    first = two.run("inbox", "--limit", "1", "--as", "alice")
    assert "Team: shop" in first.out and "3 unread" in first.err
    assert where(two.json("read", *ids[:2], "--as", "alice")) == every[:2]
    assert where(two.json("inbox", "--as", "alice", *LAB)) == every[3:]
    assert two.json("ack", *ids, "--as", "alice")["acked"] == ids[::2] + ids[1::2]


def test_a_name_chooses_the_team_only_if_it_is_unique(two):
    two.run("seat", "tag", "cy", "qa")
    two.run("up")
    two.send("alice", "@qa", "by tag")
    two.run("send", "alice", "from a project", "--as", "bob", cwd=two.folder / "lab")
    assert "lab, shop" in two.run("send", "alice", "which?", "--as", "alice", code=2).err
    two.run("send", "bob,cy", "no team has both", "--as", "alice", code=3)
    two.run("send", "cy", "named", "--as", "alice", env={"RELAYD_TEAM": "shop"}, code=3)
    assert where(two.json("history")) == [("lab", "by tag"), ("shop", "from a project")]
    assert "--team lab --from alice" in two.run("peek", "cy", "--as", "alice", code=4).err
    two.run("seat", "remove", "bob", cwd=two.folder / "lab", code=3)

    for seat in ("bob", "cy"):
        asked = two.as_person("send", seat, "Ready?", "--json").json()["id"]
        two.run("reply", asked, seat, "--as", seat)
    read = two.as_person("inbox", "--json", cwd=two.folder / "lab").json()
    assert where(read) == [("shop", "bob"), ("lab", "cy")]

    asked = two.send("cy", "alice", "Before the rename")
    two.run("seat", "rename", "cy", "dee")
    assert two.json("reply", asked, "After it", "--as", "alice")["to"] == ["dee"]
    assert two.json("seat", "history", "dee") == []
