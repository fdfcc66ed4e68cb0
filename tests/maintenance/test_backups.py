import os
import shutil
import threading
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from relayd.daemon.record import running_daemon
from relayd.maintenance import backup_store, backups, verify
from relayd.store import projections
from tests.support.processes import eventually


def tamper(path, sql):
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute(sql).fetchall()


ALTER = "UPDATE events SET raw = unhex(replace(hex(raw), hex('hello'), hex('jello')))"


def test_a_restored_node_gets_the_rest_from_peers_and_does_not_fork(fleet):
    hub, laptop = fleet.line(hub="alice", laptop="bob")
    laptop.send("bob", "alice", "before")
    assert os.stat(laptop.json("backup")["file"]).st_mode & 0o777 == 0o600
    laptop.send("bob", "alice", "after")
    fleet.settle([hub, laptop])
    hub.run("down")
    before = running_daemon(laptop.home)
    restored = laptop.json("restore")
    assert restored["restarted"] and running_daemon(laptop.home).pid != before.pid
    assert laptop.bodies() == ["before"]
    shutil.copy(laptop.home.key, restored["set_aside"])
    assert len(laptop.json("history", env={"RELAYD_HOME": restored["set_aside"]})) == 2
    laptop.send("bob", "alice", "apart")
    hub.run("up")
    fleet.settle([hub, laptop])
    assert laptop.bodies() == hub.bodies() == ["before", "after", "apart"]
    with laptop.open() as node:
        assert node.db.value("SELECT count(*) = count(DISTINCT stream) FROM branches")
    assert laptop.json("verify")["ok"] and not laptop.json("status")["problems"]


@pytest.mark.parametrize("loss", ["garbage", "store", "key", "home"])
def test_restoring_after_a_loss(solo, loss):
    solo.send("alice", "bob", "hello")
    file, key = solo.json("backup", ".")["file"], Path(solo.home.key).read_text()
    if loss == "garbage":
        Path(solo.home.store).write_bytes(b"garbage" * 1000)
    elif loss == "home":
        shutil.rmtree(solo.home.path)
    else:
        os.unlink(getattr(solo.home, loss))
    if loss != "home":
        assert "relayd restore" in solo.run("verify", code=1).out
    solo.run("restore", file)
    assert solo.bodies() == ["hello"] and Path(solo.home.key).read_text() == key


def test_what_is_refused_changes_nothing(solo, fleet):
    solo.run("restore", code=3)
    solo.send("alice", "bob", "hello")
    good = solo.json("backup")["file"]
    solo.send("alice", "bob", "later")
    foreign = fleet.machine("other").json("backup")["file"]
    assert "another node" in solo.run("restore", foreign, code=4).err
    for precious in (foreign, solo.home.store, solo.home.key):
        solo.run("backup", precious, code=4)
    solo.run("backup", "nowhere/file", code=2)
    bad = solo.folder / "bad"
    for content in (b"", b"text", Path(good).read_bytes()[:20000]):
        bad.write_bytes(content)
        solo.run("restore", "bad", code=2)
    shutil.copy(good, bad)
    tamper(bad, ALTER)
    assert good in solo.run("restore", "bad", code=2).err
    with solo.open():
        assert "has the store open" in solo.run("restore", code=4).err
    assert solo.bodies() == ["hello", "later"]


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        (ALTER, "not what its author signed"),
        ("UPDATE events SET id = zeroblob(32) WHERE pos = 2", "wrong id"),
        ("DELETE FROM events WHERE pos = 2", "missing"),
        ("DELETE FROM events WHERE kind = 'mail.send'", "does not end where"),
    ],
)
def test_a_damaged_log_is_named_and_not_rebuilt_from(solo, sql, said):
    solo.send("alice", "bob", "hello")
    tamper(solo.home.store, sql)
    problem = solo.json("verify", code=1)["problems"][0]
    assert said in problem["what"] and "relayd restore" in problem["fix"]
    assert said in solo.run("rebuild", code=1).err


def test_a_damaged_page_is_found_and_never_backed_up(solo):
    good = solo.json("backup")["file"]
    with solo.open() as node:
        page = node.db.value("SELECT rootpage FROM sqlite_schema WHERE name = 'mailboxes'")
        size = node.db.value("PRAGMA page_size")
    with open(solo.home.store, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert "damaged" in solo.run("verify", code=1).out
    assert "damaged" in solo.run("backup", code=1).err
    assert os.listdir(backup_store.folder(solo.home)) == [os.path.basename(good)]


@pytest.mark.quick
def test_rebuild_mends_every_derived_table(solo):
    solo.send("alice", "bob", "hello")
    with solo.open() as node:
        node.db.run("INSERT INTO set_aside VALUES (1, x'', x'', 'planted')")
        tables = projections.derived_tables()
        filled = [table for table in tables if node.db.value(f"SELECT 1 FROM {table}")]
        for table in filled:
            node.db.run(f"UPDATE {table} SET team = x'00'")
    found = solo.json("verify", code=1)["problems"]
    assert [problem["what"].split()[2] for problem in found] == filled
    solo.run("rebuild")
    assert solo.json("verify")["ok"] and solo.bodies() == ["hello"]


def test_backup_and_verify_need_no_write_lock(solo):
    with solo.open() as node, node.transaction():
        solo.run("backup")
        solo.run("verify")


def test_a_commit_during_verify_is_no_fault(solo):
    def write(stage, done, total):
        writer = threading.Thread(target=solo.send, args=("alice", "bob", stage))
        writer.start()
        writer.join()

    assert verify.verify(solo.home, write).ok
    assert "Copying" in solo.bodies()


def test_a_backup_is_due_by_age_and_change_and_few_are_kept(solo):
    home, made = solo.home, []
    for number in range(4):
        solo.send("alice", "bob", str(number))
        made.append(backups.back_up_if_due(home).file)
        os.utime(made[-1], (0, 0))
        assert backups.back_up_if_due(home) is None
    assert backup_store.list_backups(home) == made[1:]
    solo.run("team", "rename", "shop", "store")
    newest = backups.back_up_if_due(home).file
    solo.send("alice", "bob", "too soon")
    assert backups.back_up_if_due(home) is None
    os.utime(newest, (0, 0))
    Path(home.config).write_text("[backup]\nautomatic = false\n")
    assert backups.back_up_if_due(home) is None
    Path(home.config).write_text("[backup]\nevery = 'often'\n")
    assert "[backup]" in solo.run("backup", code=2).err


def test_the_daemon_backs_up_and_status_shows_a_failure(solo):
    Path(solo.home.config).write_text("[backup]\nevery = '1s'\n")
    obstacle = Path(backup_store.folder(solo.home))
    obstacle.touch()
    solo.run("up")
    (problem,) = eventually(lambda: solo.json("status")["problems"])
    assert "backup failed" in problem["what"]
    obstacle.unlink()
    eventually(lambda: backup_store.list_backups(solo.home) and not solo.json("status")["problems"])


def test_a_home_with_a_very_long_path(solo):
    deep = solo.folder.joinpath(*["d" * 200] * 3)
    shutil.copytree(solo.home.path, deep)
    solo.env["RELAYD_HOME"] = str(deep)
    solo.run("backup")
    solo.run("restore")
    assert solo.json("verify")["events"] == 3
