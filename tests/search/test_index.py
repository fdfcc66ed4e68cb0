import os
import resource
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from relayd.search import finding
from relayd.search.index import open_index
from relayd_sync.storage.database import Database
from tests.support.processes import eventually


def reach(node):
    with open_index(node) as index:
        return (extent := index.extent()) and extent.pos


def test_the_daemon_indexes_what_another_node_sent(fleet):
    near, far = fleet.line(near="alice", far="bob")
    sent = near.send("alice", "bob", "the kumquat")
    fleet.settle([near, far])
    with far.open() as node:
        last = node.db.value("SELECT max(pos) FROM messages")
        eventually(lambda: reach(node) == last, "the daemon to index it")
    assert [hit["id"] for hit in far.json("search", "kumquat node:near")] == [sent]


@pytest.mark.quick
def test_long_indexing_reports_progress_and_needs_no_write_lock(desk, solo, monkeypatch):
    monkeypatch.setattr(finding, "_BATCH", 2)
    for number in range(7):
        desk.send(f"word {number}")
    done = []
    with solo.open() as writer, writer.transaction():
        assert len(desk.find("word", progress=lambda _, n, of: done.append(n / of))) == 7
    assert len(done) == 3 and done == sorted(done)


@pytest.mark.quick
def test_an_index_that_cannot_grow_still_answers(desk, solo):
    desk.send("word one")
    assert desk.find("word")
    indexed = reach(desk.node)
    desk.send("word two")
    desk.send("word old", at_ms=1000)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))  # every write now fails
    try:
        found = desk.find("word")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert found == ["word two", "word one", "word old"] and reach(desk.node) == indexed


@pytest.mark.quick
def test_an_index_that_cannot_be_made_is_done_without(desk, solo):
    os.mkdir(solo.home.search_index)
    desk.send("word")
    desk.send("other")
    assert desk.find("word") == ["word"]


def test_a_damaged_outdated_or_foreign_index_is_made_again(desk, solo, fleet):
    (other,) = fleet.line(other="alice")
    for body in "abc":
        other.send("alice", "alice", body)
    other.run("search", "a")
    path = Path(solo.home.search_index)

    def outdate():
        with closing(Database(str(path))) as db:
            db.run("PRAGMA user_version=7; DELETE FROM entries")

    desk.send("word")
    for spoil in (
        lambda: path.write_bytes(b"junk" * 2000),
        outdate,
        lambda: shutil.copy(other.home.search_index, path),
    ):
        spoil()
        assert desk.find("word") == ["word"] and reach(desk.node) == desk.node.last_pos()


def test_restoring_discards_it(solo):
    solo.run("backup")
    solo.send("alice", "bob", "lost")
    assert solo.json("search", "lost")
    solo.run("restore")
    assert not os.path.exists(solo.home.search_index)
