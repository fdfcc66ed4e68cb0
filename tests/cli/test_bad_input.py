import shlex
import sys
import time
from pathlib import Path

import pytest

from relayd.seats.events import SeatChanged
from relayd.teams.directory import find_team
from tests.support.processes import eventually, program, unavailable

MIB = 2**20
SEND = ("send", "--as", "alice")


def events_of(machine):
    with machine.open() as node:
        return node.last_pos()


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ((*SEND, "bob,alcie", "x"), 3, "Did you mean alice?"),
        ((*SEND, "@nobody", "x"), 3, "@nobody"),
        ((*SEND, "@", "x"), 2, "tag name is empty"),
        ((*SEND, ",", "x"), 2, "no recipient"),
        ((*SEND, "bob", "", "--subject", " "), 2, "empty"),
        ((*SEND, "bob", b"\xff"), 2, "not UTF-8"),
        ((*SEND, "bob", "--file", "missing"), 2, "missing"),
        ((*SEND, "bob", "--file", "/dev/zero"), 2, "1 MiB"),
        ((*SEND, "--batch", "-"), 2, "no message"),
        ((*SEND, "--batch", "/dev/zero"), 2, "1 MiB"),
        ((*SEND, "bob", "x", "--subject", "s" * 201), 2, "200"),
        ((*SEND, "bob", "x", "--summary", "s" * 1001), 2, "1,000"),
        ((*SEND, ",".join(map(str, range(1001))), "x"), 2, "1,000"),
        ((*SEND, "bob", "x", "--reply-to", "abc"), 3, "no message"),
        ((*SEND, "bob", "x", "--team", "shpo"), 3, "Did you mean shop?"),
        (("send", "bob", "x"), 4, "--as"),
        (("seat", "add", "n" * 65), 2, "64"),
        (("seat", "add", "a b"), 2, "cannot be a seat name"),
        (("seat", "add", "carol", "--tag", "all"), 2, "built in"),
        (("team", "create", "lab", "--project", "missing"), 2, "not a folder"),
        (("team", "invite", "--expires", "soon"), 2, "not a duration"),
        (("receipts", "'; --"), 3, "no message"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(solo, arguments, code, said):
    before = events_of(solo)
    failed = solo.run(*arguments, code=code)
    cause, next_step = failed.err.splitlines()
    assert said in failed.err and cause and next_step and failed.out == ""
    assert events_of(solo) == before


def test_each_limit_itself_is_allowed(solo):
    body = "é" * (MIB // 2)
    assert "1 MiB" in solo.run(*SEND, "bob", stdin=body + "x", code=2).err
    assert "not UTF-8" in solo.run(*SEND, "bob", stdin=b"caf\xe9", code=2).err
    solo.run("seat", "add", "n" * 64)
    solo.run(*SEND, "n" * 64, "--subject", "é" * 200, "--summary", "é" * 1000, stdin=body)
    assert solo.bodies() == [body]


def test_a_tag_counts_as_the_seats_that_hold_it(solo):
    with solo.open() as node, node.transaction():
        team = find_team(node, "shop")
        for number in range(1000):
            node.record(team.id, SeatChanged(f"s{number}", claims=True, tags=("many",)))
    assert len(solo.json(*SEND, "@many", "x")["to"]) == 1000
    assert "1,001 recipients" in solo.run(*SEND, "@many,alice", "x", code=2).err


def test_a_closed_stdin_is_bad_input(solo):
    command = shlex.join([*solo.command, *SEND, "bob"])
    assert solo.spawn(["sh", "-c", f"{command} <&-"]).finish().code == 2


def test_a_full_disk_stores_nothing_and_recovers(solo):
    if sys.platform != "linux":
        pytest.skip("tmpfs and mount namespaces are Linux's")
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    if solo.spawn([*unshare, "true"]).finish().code:
        unavailable("mount namespaces are not allowed")
    (solo.folder / "body").write_text("x" * MIB)
    script = """
        set -e
        mkdir disk; mount -t tmpfs -o size=4m tmpfs disk
        cp -a "$RELAYD_HOME" disk/home; export RELAYD_HOME="$PWD/disk/home"
        relayd send bob before --as alice >&2
        head -c 3200000 /dev/zero > disk/filler
        relayd send bob --file body --as alice 2> part-way || echo $? > codes
        cat /dev/zero >> disk/filler || true
        relayd send bob small --as alice 2> at-once || echo $? >> codes
        rm disk/filler
        relayd send bob after --as alice >&2
        relayd inbox --as bob --json
    """
    result = solo.spawn([*unshare, "sh", "-c", script]).finish()
    assert result.code == 0, result.err
    assert [message["body"] for message in result.json()] == ["before", "after"]
    assert (solo.folder / "codes").read_text().split() == ["1", "1"]
    for said in ("part-way", "at-once"):
        assert "full" in (solo.folder / said).read_text()


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda good: b"junk" * 25 + good[100:], lambda good: good[:8192]],
    ids=["emptied", "overwritten", "cut short"],
)
def test_a_damaged_store_is_named_and_left_alone(solo, damage):
    store = Path(solo.home.store)
    store.write_bytes(damaged := damage(store.read_bytes()))
    for command in ((*SEND, "bob", "x"), ("status",)):
        assert "store is damaged" in solo.run(*command, code=1).err
    assert store.read_bytes() == damaged


def test_a_newer_store_is_refused(solo):
    with solo.open() as node:
        node.db.run("PRAGMA user_version=999")
    for command in ((*SEND, "bob", "x"), ("history",), ("up",)):
        assert "newer relayd" in solo.run(*command, code=1).err


def test_an_invitation_works_once_in_time_and_at_its_inviter(fleet, solo):
    first, second = fleet.machine("first"), fleet.machine("second")
    stale = solo.run("team", "invite", "--expires", "0").out.strip()
    issued = time.time()
    token, address = solo.run("team", "invite").out.strip(), solo.listen()
    eventually(lambda: time.time() > issued + 0.01)

    def refusal(token, address, code):
        return second.run("team", "join", token, "--at", address, code=code).err

    assert "expired" in refusal(stale, address, 4)
    assert "cut short" in refusal(token[:-5], address, 2)
    assert "key" in refusal(token, first.listen(), 4)
    for _ in range(2):
        first.run("team", "join", token, "--at", address)
    assert "already used" in refusal(token, address, 4)
    assert second.json("team", "list") == second.json("peer", "list") == []
    assert [node["name"] for node in solo.json("team", "list")[0]["nodes"]] == ["first", "solo"]
