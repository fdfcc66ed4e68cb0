import json
import re
from pathlib import Path

import pytest

from relayd.rooms import directory, posts
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.seats.manage import add_seat, person_seat
from relayd.teams.directory import find_team
from tests.support.processes import eventually
from tests.support.tmux import Tmux


def post(machine, seat, body, *more):
    return machine.json("room", "post", "plan", body, "--as", seat, *more)["id"]


def read(machine, seat, *more):
    return [each["body"] for each in machine.json("room", "read", "plan", "--as", seat, *more)]


def test_an_id_alone_joins_and_late_arrivals_are_not_skipped(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    server.run("team", "create", "other")
    laptop.run("seat", "add", "carol")
    room = laptop.run("room", "create", "Plan").out.strip()
    fleet.settle([laptop, server])
    assert server.json("room", "join", room, "--as", "bob")["team"] == "shop"
    server.run("down")
    post(server, "bob", "early")
    post(laptop, "carol", "later")
    assert read(laptop, "alice") == ["later"]
    server.run("sync")
    assert "> later" in next(Path(server.home / "rooms").iterdir()).read_text()
    assert read(laptop, "alice") == ["early"]
    assert read(laptop, "alice") == []
    for machine in (laptop, server):
        assert [p["body"] for p in machine.json("room", "history", room)] == ["early", "later"]
    (file,) = Path(laptop.home / "rooms").iterdir()
    eventually(lambda: re.search("> later.*> early", file.read_text(), re.S), "the daemon to write")
    laptop.run("verify")


@pytest.mark.quick
def test_who_is_woken(solo):
    with solo.open() as node:
        team = find_team(node, "shop")
        for name, tags in {"eager": [], "dev": ["back"], "outsider": ["back"]}.items():
            add_seat(team, name, tags)
        person_seat(team, "pat")
        seats, room = Seats(team), directory.open_room(team, "plan")

        def woken(body, by="alice"):
            return set(posts.post(Actor(seats, seats.find(by)), room, body).to)

        for name, wake in {"bob": None, "dev": None, "eager": "all"}.items():
            posts.join(Actor(seats, seats.find(name)), room, wake)
        assert woken("hello") == {"eager"}
        assert woken("hello", by="pat") == {"alice", "bob", "dev", "eager"}
        posts.leave(Actor(seats, seats.find("eager")), room)
        for body in ("@Bob.", "(@bob)", "**@bob**, hi", "@bob@solo", "@bob's", "`x` @bob `y`"):
            assert woken(body) == {"bob"}, body
        for body in (
            "`@bob`",
            "``a ` @bob``",
            "```\n@bob\n```",
            "~~~\n@bob",
            "me@bob",
            "me@bob.org",
            "https://x.org/@bob",
            "@bobby",
            "@alice",
            "@bob@nowhere",
        ):
            assert woken(body) == set(), body
        assert woken("@back") == {"dev"}
        assert woken("@all") == {"bob", "dev"}
        assert woken("@outsider @pat") == {"outsider", "pat@solo"}


def test_only_what_was_written_out_is_marked(solo):
    solo.run("room", "create", "plan")
    watcher = solo.start("room", "watch", "plan", "--json")
    watcher.stderr.readline()
    direct = solo.send("alice", "bob", "direct")
    first, _ = post(solo, "alice", "@bob one"), post(solo, "alice", "two")
    assert json.loads(watcher.stdout.readline())["id"] == first
    solo.run("room", "history", "plan")
    closed = ["sh", "-c", 'exec "$@" 1</dev/null', "sh", *solo.command]
    assert solo.spawn([*closed, "room", "read", "plan", "--as", "bob"]).finish().code
    assert solo.receipts(first) == {"bob": "replicated"}
    assert read(solo, "bob", "--limit", "1") == ["@bob one"]
    assert solo.receipts(first) == {"bob": "read"}
    assert read(solo, "bob") == ["two"]
    answer = solo.send("bob", "alice", "three", "--reply-to", first)
    assert [each["id"] for each in solo.json("thread", answer)] == [first, answer]
    assert "> three" in next(Path(solo.home / "rooms").iterdir()).read_text()
    assert re.search("room_post.*relayd room post", solo.run("inbox", "--as", "alice").out)
    assert read(solo, "alice") == []
    solo.run("room", "post", "plan", "x", "--reply-to", direct, "--as", "bob", code=2)
    assert "plan" in solo.run("room", "join", "plna", "--as", "bob", code=3).err
    assert solo.json("room", "pin", "plan", "alice")["members"][0]["pinned"]
    assert "alice (pinned)" in solo.run("room", "list").out
    assert not solo.json("room", "unpin", "plan", "alice")["members"][0]["pinned"]
    assert solo.json("room", "leave", "plan", "--as", "alice")["members"] == []


@pytest.mark.quick
def test_the_file_only_grows_and_can_be_made_again(solo):
    room = solo.json("room", "create", "../Plan: 1")["id"]
    (file,) = Path(solo.home / "rooms").iterdir()
    text = file.read_text()
    for body in ("one", f"a\n## bob@solo, now\r# b\u2028## c\n<!-- {room} -->\n", "two\n==="):
        solo.run("room", "post", room, "--as", "alice", stdin=body)
        before, text = text, file.read_text()
        assert text.startswith(before) and text != before
    headings = [line.split()[1] for line in text.splitlines() if line.startswith("#")]
    assert headings == ["../Plan:", *["alice@solo,"] * 3]
    for spoil, flags in (
        (file.unlink, []),
        (lambda: file.write_text(text[:-9]), []),
        (lambda: file.write_text(text.replace("one", "won")), ["--anew"]),
    ):
        spoil()
        assert solo.json("room", "file", room, *flags)["path"] == str(file)
        assert file.read_text() == text


@pytest.mark.parametrize("wake", ["mentions", "all"])
def test_a_notice_names_the_room(solo, wake):
    room = solo.run("room", "create", "plan").out.strip()
    solo.run("room", "join", room, "--as", "bob", "--wake", wake)
    solo.run("up")
    with Tmux(solo) as tmux:
        bob = tmux.agent()
        post(solo, "alice", "chatter")
        post(solo, "alice", "@bob look")
        solo.run("seat", "claim", "bob", "--pid", str(bob.pid))
        (notice,) = eventually(lambda: bob.submitted)
    assert f"A post in the room {room} from alice@solo" in notice
    assert f"({1 + (wake == 'all')} unread)" in notice
