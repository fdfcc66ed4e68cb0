"""Receipts wait for files, and a home keeps only those that fit and are needed."""

import json
import os
import time
from pathlib import Path

import pytest

from relayd.files.pruning import prune_by_age
from relayd.files.settings import parse_size
from relayd.files.uploads import upload_paths
from relayd_api.client import Client
from relayd_auth.errors import RelaydError
from relayd_sync.files.store import FileStore
from tests.support.processes import eventually

DAY_S = 86_400


def attach(machine, name, size=1000):
    (machine.folder / name).write_bytes(os.urandom(size))
    return "--attach", name


def configure(machine, settings):
    Path(machine.home.config).write_text(f"[files]\n{settings}\n")


def stored(machine):
    return sorted(each.st_size for each in FileStore(machine.home.files).whole_files().values())


def age_files(machine, seconds):
    store, then = FileStore(machine.home.files), time.time() - seconds
    for sha256 in store.whole_files():
        os.utime(store.path(sha256), (then, then))


def receipt(machine, message):
    (found,) = machine.json("receipts", message)
    return found["state"], found["missing_files"]


@pytest.mark.quick
def test_sizes_are_read_in_any_unit_and_case():
    sizes = [4096, "4096", "2 kb", "1.5KiB", "500MB", "10gib"]
    assert [*map(parse_size, sizes)] == [4096, 4096, 2000, 1536, 5 * 10**8, 10 * 2**30]


def test_only_files_that_nothing_waits_for_make_way(solo):
    configure(solo, 'quota = "5kB"')
    read, _ = (solo.send("alice", "bob", name, *attach(solo, name, 2000)) for name in "ab")
    solo.run("read", read, "--as", "bob")
    send = ("send", "bob", "more", "--as", "alice", *attach(solo, "c", 2500))
    refused = solo.run(*send, code=None)
    assert refused.code and "quota" in refused.err and "file prune" in refused.err
    assert solo.bodies() == ["a", "b"] and stored(solo) == [2000, 2000]

    age_files(solo, DAY_S)
    solo.run(*send)
    assert [each["state"] for each in solo.json("file", "list")] == ["gone", "here", "here"]

    configure(solo, 'min_free = "900TB"')
    assert "of free disk" in solo.run(*send, code=None).err
    configure(solo, 'quota = "lots"')
    assert "is not a size" in solo.run("status", "--check", code=1).out
    solo.send("alice", "bob", "mail goes on")


def test_the_quota_counts_a_file_once_and_a_stream_too(solo):
    configure(solo, 'quota = "5kB"')
    path = str(solo.folder / attach(solo, "log", 3000)[1])
    reader, writer = os.pipe()
    os.write(writer, bytes(4000))
    os.close(writer)
    with solo.open() as node, open(reader):
        assert upload_paths(node, [path, path]) == upload_paths(node, [path])
        with pytest.raises(RelaydError, match="quota"):
            upload_paths(node, [f"/dev/fd/{reader}"])
    solo.run("up")
    how = {"params": {"name": "x"}, "content": iter([bytes(4000)])}
    with (
        Client(home=solo.home) as client,
        pytest.raises(RelaydError, match="quota"),
        client.stream("POST", "/teams/shop/uploads", **how),
    ):
        pass
    with Client(home=solo.home) as client:
        client.team("shop", "alice").send("bob", "again", attach=[path])
    assert stored(solo) == [3000]


def test_a_sender_is_told_when_its_only_copy_is_damaged(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    server.run("down")
    log = attach(laptop, "log")
    first = laptop.send("alice", "bob", "see", *log)
    path = Path(laptop.home.files, laptop.json("file", "list")[0]["sha256"])
    path.chmod(0o600)
    path.write_bytes(bytes(1000))
    server.run("up")
    eventually(lambda: "Cannot deliver 1 file" in laptop.run("status").out, "the problem")
    assert laptop.json("file", "list")[0]["state"] == "gone"
    laptop.send("alice", "bob", "again", *log)
    eventually(lambda: receipt(laptop, first) == ("replicated", []), "the good copy")
    assert "Cannot deliver" not in laptop.run("status").out


def test_age_removes_what_is_finished_with(solo):
    task = solo.json("task", "add", "job", "--as", "alice")["id"]
    solo.run("task", "note", task, "log", "--as", "alice", *attach(solo, "log", 1))
    solo.send("alice", "bob", "unread", *attach(solo, "unread", 2))
    solo.run("ack", solo.send("alice", "bob", "read", *attach(solo, "read", 3)), "--as", "bob")
    assert solo.json("file", "prune")["removed"]["count"] == 0
    age_files(solo, 31 * DAY_S)
    assert solo.json("file", "prune", "--older-than", "60d")["removed"]["count"] == 0
    assert "Would remove 1 file (3 bytes)" in solo.run("file", "prune", "--dry-run").out
    with solo.open() as node:
        assert prune_by_age(node).removed.size == 3
    solo.run("task", "done", task, "--as", "alice")
    assert solo.json("file", "prune")["removed"] == {"count": 1, "size": 1}
    assert stored(solo) == [2]


def test_backup_restore_verify_and_export_account_for_files(solo):
    message = solo.send("alice", "bob", "see", *attach(solo, "shot.png"))
    assert "Not in the backup: 1 attached file" in solo.run("backup").err
    assert "1 are still here" in solo.run("restore").err
    assert "Checked 1 attached file" in solo.run("verify").out
    exported = solo.run("export", "thread", message)
    assert "Attached, not included: shot.png" in exported.out and "holds none" in exported.err
    record = json.loads(solo.run("export", "thread", message, "--json").out)
    path = Path(solo.home.files, record["attachments"][0]["sha256"])

    path.chmod(0o600)
    path.write_bytes(b"rot")
    assert "shot.png is damaged" in solo.run("verify", code=1).out
    solo.run("file", "prune", "--damaged")
    assert solo.json("verify")["files"]["absent"] == 1


@pytest.mark.long
def test_a_file_that_is_held_back_is_kept_and_mail_goes_on(fleet):
    laptop, hub, server = fleet.line(laptop="alice", hub="hal", server="bob")
    configure(server, 'quota = "1kB"')
    big = attach(laptop, "big", 3000)
    first = laptop.send("alice", "bob", "big", *big)
    plain = laptop.send("alice", "bob", "plain")
    eventually(lambda: receipt(laptop, plain) == ("replicated", []), "plain mail")
    assert receipt(laptop, first) == ("stored", ["big"])
    server.run("read", first, "--as", "bob")
    eventually(lambda: receipt(laptop, first) == ("read", ["big"]), "the reading")
    eventually(lambda: "quota for files on server" in server.run("status").out, "the reason")
    assert server.json("status")["files"]["coming"][0]["name"] == "big"
    eventually(lambda: stored(hub) == [3000], "the hub's copy")
    for machine in (laptop, hub):
        assert machine.json("file", "prune", "--all")["waiting_for"] == ["server"]
        assert machine.json("status")["files"]["undelivered"] == {"server": 1}
    eventually(lambda: "Holding back 1 file" in laptop.run("attention").out, "the sender's item")

    configure(server, "")
    eventually(lambda: receipt(laptop, first) == ("read", []), "the file", timeout=60)
    fleet.settle([laptop, hub, server])
    eventually(lambda: not server.json("status")["problems"], "the problem to clear")
    assert hub.json("file", "prune")["removed"]["count"] == 1
    assert server.json("file", "prune")["removed"]["count"] == 0
    with Client(home=server.home) as client:
        assert client.prune_files(all=True).removed.size == 3000
    assert server.json("file", "list")[0]["state"] == "gone"

    again = laptop.send("alice", "bob", "again", *big)
    eventually(lambda: receipt(laptop, again) == ("replicated", []), "the second sending")
    assert stored(server) == [3000]
    for machine in (laptop, hub, server):
        machine.run("verify")
