from pathlib import Path

from relayd.mail import stale
from relayd.rooms import directory, files, posts
from relayd.seats.caller import Caller, identify
from tests.support.processes import eventually


def test_a_withdrawn_post_is_marked_in_the_file(solo):
    solo.run("up")
    with solo.open() as node:
        alice = identify(node, Caller(seat="alice"))
        room = directory.open_room(alice.team, "plans")
        file = Path(files.write_file(node, room))

        first = posts.post(alice, room, "wrong").id
        eventually(lambda: "wrong" in file.read_text(), "the post")
        stale.retract(alice, first)
        eventually(lambda: "[retracted; do not act on it]\n\n> wrong" in file.read_text(), "a mark")

        second = posts.post(alice, room, "early").id
        answer = ("--reply-to", second)
        draft = solo.send("alice", "bob", "draft", *answer)
        eventually(lambda: "draft" in file.read_text(), "the draft")
        solo.send("alice", "bob", "brief", *answer, "--replaces", draft, "--expires", "2s")
        for mark in (
            "replaced; do not act on it]\n\n> draft",
            "expired; do not act on it]\n\n> brief",
        ):
            eventually(lambda m=mark: m in file.read_text(), mark)
        kept = file.read_text()
        assert kept.count("do not act on it") == 3
        files.write_file(node, room, anew=True)
        assert file.read_text() == kept


def test_commands_keep_the_file_current_with_no_daemon(solo):
    solo.run("room", "create", "plans")
    (file,) = Path(solo.home / "rooms").iterdir()
    first = solo.json("room", "post", "plans", "wrong", "--as", "alice")["id"]
    solo.send("bob", "alice", "an answer", "--reply-to", first)
    assert "> an answer" in file.read_text()
    solo.run("retract", first, "--as", "alice")
    assert "[retracted; do not act on it]\n\n> wrong" in file.read_text()

    file.unlink()
    solo.send("alice", "bob", "direct mail costs no work on rooms")
    assert not file.exists()


def test_a_withdrawn_post_can_be_erased(solo):
    solo.run("room", "create", "plans")
    (file,) = Path(solo.home / "rooms").iterdir()
    retracted, replaced = (
        solo.json("room", "post", "plans", "a secret", "--as", "alice")["id"] for _ in range(2)
    )
    solo.run("retract", retracted, "--as", "alice")
    solo.send("alice", "bob", "better", "--reply-to", retracted, "--replaces", replaced)
    for post in (retracted, replaced):
        solo.run("erase", post, "--yes", "--as", "alice")
    assert "secret" not in file.read_text() and "> better" in file.read_text()
