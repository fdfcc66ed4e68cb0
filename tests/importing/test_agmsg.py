import itertools
import threading

import pytest

from relayd.common.limits import MAX_BODY_BYTES
from relayd.common.names import parse_name
from relayd.importing.names import seat_name
from relayd.mail.inbox import unread
from relayd.seats.directory import Seats
from relayd.seats.manage import person_seat
from relayd.seats.remove import remove_seat
from relayd.teams.directory import find_team, projects
from tests.support.imports import NOON, Agmsg, bring, mail, read_by, said, sample


@pytest.fixture
def store(tmp_path):
    return Agmsg(tmp_path / "agmsg")


def files(folder):
    return {f: (f.stat().st_mtime_ns, f.is_file() and f.read_bytes()) for f in folder.rglob("*")}


def test_the_sample_imports_once_and_a_dry_run_foretells_it(fleet):
    machine, command = fleet.machine("new", init=False), ("import", "agmsg", sample("agmsg"))
    foretold = machine.json(*command, "--dry-run")
    assert not list(machine.folder.iterdir())
    report = machine.json(*command)
    assert report == foretold
    counts = {t["name"]: (t["imported"], t["unread"], t["seats_added"]) for t in report["teams"]}
    assert counts == {
        "docs": (1, 1, ["lead", "writer"]),
        "shop": (4, 3, ["lead", "retired-bot", "worker"]),
    }
    assert [body for body, seats in read_by(machine).items() if seats] == [
        "Please normalise the CSV dates."
    ]
    (cake,) = machine.json("inbox", "--team", "docs", "--as", "Writer")
    assert (cake["from"], cake["body"], cake["imported"]) == ("lead", "Café menu page 🍰", "agmsg")
    assert cake["sent_at"] == "2026-12-25T16:53:13.000Z"
    with machine.open() as node:
        seats, before = Seats(find_team(node, "shop")), node.last_pos()
        assert projects(node)["/srv/shop/web"] == seats.team.id
        assert unread(seats, seats.find("lead"))
        assert not unread(seats, seats.find("lead"), waking=True)
    again = machine.run(*command).out
    for words in ("4 already here", "worker is registered 2 times", "retired-bot has mail but"):
        assert words in again
    with machine.open() as node:
        assert node.last_pos() == before
    machine.run("verify")


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.quick
def test_each_way_that_version_1_marks_mail_read(solo, tmp_path, linked):
    store = Agmsg(tmp_path / "agmsg", linked=linked)
    store.send("negative", seq=-5)
    store.send("cursor", seq=1)
    store.insert("read_cursors", team="shop", agent="worker", local_position=1)
    store.send("by event id", id="uuid")
    store.mark_read("uuid")
    store.mark_read(store.send("by row id"))
    store.mark_read(store.send("old row", only="messages"))
    store.db.execute("UPDATE messages SET read_at = ? WHERE id = ?", (NOON, store.send("read_at")))
    store.mark_read(store.send("read by another"), agent="lead")
    store.send("only an event", only="events")
    store.send("twice")
    store.send("twice")
    assert bring(solo, "agmsg", store.folder).teams[0].imported == len(mail(solo)) == 10
    unread_bodies = {body for body, seats in read_by(solo).items() if not seats}
    assert unread_bodies == {"negative", "read by another", "only an event", "twice"}


@pytest.mark.quick
def test_a_later_run_adds_new_mail_and_reads(solo, store):
    first = store.send("first")
    bring(solo, "agmsg", store.folder)
    store.mark_read(first)
    store.send("second", team="shop", to="bob")
    store.send("elsewhere", team="docs")
    foretold = bring(solo, "agmsg", store.folder, dry_run=True)
    with solo.open() as node:
        assert len(node.readers()) == 1
    assert read_by(solo) == {"first": []}
    report = bring(solo, "agmsg", store.folder)
    assert report == foretold
    shop = report.teams[1]
    assert (shop.imported, shop.already_here, shop.newly_read) == (1, 1, 1)
    assert read_by(solo) == {"first": ["worker"], "second": []}


@pytest.mark.quick
def test_messages_of_one_second_keep_their_order(solo, store):
    bodies = [str(number) for number in range(20)]
    for body in bodies:
        store.send(body)
    bring(solo, "agmsg", store.folder)
    assert [message.body for message in mail(solo)] == bodies
    solo.run("verify")


@pytest.mark.quick
def test_a_team_in_two_stores_is_imported_once(solo, store):
    own = Agmsg(store.folder, "db/teams/shop/messages.db")
    own.mark_read(own.send("moved"))
    own.send("later")
    store.send("moved")
    bring(solo, "agmsg", store.folder)
    assert len(mail(solo)) == 2
    assert read_by(solo) == {"moved": ["worker"], "later": []}


@pytest.mark.quick
def test_names_and_projects_are_settled_and_reported(solo, store, tmp_path):
    with solo.open() as node:
        person_seat(find_team(node, "shop"), "kim")
        remove_seat(find_team(node, "shop"), "bob")
    config = store.register("shop", {"O'Brien": {"type": "codex", "project": str(tmp_path)}})
    config.write_bytes(b"\xef\xbb\xbf" + config.read_bytes().replace(b"\n", b"\r\n"))
    store.register("the zoo", {"a": {"registrations": [{"project": str(tmp_path)}]}})
    names = ["O'Brien", "o-brien", "relayd", "kim", "bob", "🙂", "🙁", "x" * 70, "x" * 71]
    for name in names:
        store.mark_read(store.send("hello", sender=name, to=name), agent=name)
        assert parse_name(seat_name(name), "seat") == seat_name(name)
    report = bring(solo, "agmsg", store.folder)
    assert len(mail(solo)) == 9 and len({m.sender for m in mail(solo)}) == 8
    for words in (
        '"O\'Brien" and "o-brien" are all o-brien here',
        '"relayd" is relayd-imported',
        '"the zoo" is the-zoo',
        "kim is a person",
        "bob was removed",
        "of the-zoo, stays with shop",
    ):
        assert words in said(report)
    assert "bob" not in solo.seats("--team", "shop")
    again = bring(solo, "agmsg", store.folder).teams[0]
    assert (again.imported, again.newly_read) == (0, 0)


@pytest.mark.quick
def test_odd_bodies_are_kept_and_broken_parts_reported(solo, store):
    long = "x" + "é" * MAX_BODY_BYTES
    store.send(long, to="alice")
    store.send(b"caf\xe9")
    store.send("")
    store.send("when?", at="yesterday")
    store.send(None)
    store.register("shop", {}).write_text("{")
    (store.folder / "db/teams/docs").mkdir(parents=True)
    (store.folder / "db/teams/docs/messages.db").write_text("not a database")
    report = bring(solo, "agmsg", store.folder)
    assert report.skipped == 4
    for words in ("message 4 was left", "message 5 was", "config.json was", "docs/messages.db"):
        assert words in said(report)
    assert {m.body for m in mail(solo) if m.to == ["worker"]} == {"caf\\xe9", ""}
    parts, last = {m.reply_to: m for m in mail(solo) if m.to == ["alice"]}, None
    assert "".join((last := parts[last and last.id]).body for _ in range(3)) == long


def test_a_wrong_source_says_what_was_expected(solo, store, tmp_path):
    def refusal(tool, path, *more, code=2):
        return solo.run("import", tool, path, *more, code=code).err

    assert "db/messages.db was expected" in refusal("agmsg", tmp_path)
    assert "hcom.db was expected" in refusal("hcom", tmp_path / "missing")
    assert ".roundtable/inbox was expected" in refusal("roundtable", store.folder)
    store.send("hello")
    assert "it has: shop" in refusal("agmsg", store.folder, "--team", "docs", code=3)
    store.db.execute("ALTER TABLE messages DROP COLUMN read_at")
    assert "a table messages (id, team" in refusal("agmsg", store.folder)
    store.db.execute("PRAGMA user_version=7")
    assert "version 7; up to 1 was expected" in refusal("agmsg", store.folder)
    assert not mail(solo)


@pytest.mark.parametrize("is_open", [True, False])
@pytest.mark.quick
def test_the_source_is_left_as_it_was(solo, store, is_open):
    store.send("only in the WAL while it is open")
    if not is_open:
        store.db.close()
    before = files(store.folder)
    assert bring(solo, "agmsg", store.folder).teams[0].imported == 1
    assert files(store.folder) == before


def test_a_source_that_is_being_written_is_read_whole(solo, store):
    store.db.execute("PRAGMA wal_autocheckpoint=50").fetchall()
    over, counts = threading.Event(), []

    def write():
        for number in itertools.count():
            with store.db:
                for half in "ab":
                    store.send(f"{number}{half}" * 200)
            if over.wait(0.002):
                return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        while len(set(counts)) < 10:
            teams = bring(solo, "agmsg", store.folder, dry_run=True).teams
            counts.append(sum(team.imported for team in teams))
    finally:
        over.set()
        writer.join()
    assert counts == sorted(counts) and not any(count % 2 for count in counts)


@pytest.mark.quick
def test_an_interrupted_import_goes_on(solo, store):
    for _ in range(600):
        store.send("the same")

    def interrupt(stage, done, total):
        if stage == "Importing":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bring(solo, "agmsg", store.folder, progress=interrupt)
    assert 0 < (kept := len(mail(solo))) < 600
    assert bring(solo, "agmsg", store.folder).teams[0].imported == 600 - kept
    assert len(mail(solo)) == 600


def test_mail_for_a_renamed_seat_reaches_it(solo, tmp_path):
    solo.run("seat", "rename", "bob", "worker")
    Agmsg(tmp_path / "agmsg").send("For the new name")
    solo.run("import", "agmsg", tmp_path / "agmsg")
    assert [each["body"] for each in solo.json("inbox", "--as", "worker")] == ["For the new name"]
