"""Erased text is in no byte of any home, and everything around it stays whole."""

import os
import shutil
from pathlib import Path

import pytest

from relayd.common import limits
from relayd.mail import sending
from relayd.mail.expiry import report_expired
from relayd.schedules import firing, operations
from relayd.schedules.requests import NewSchedule
from relayd.scrubbing import scrub
from relayd.scrubbing.operations import erase
from relayd.seats import bindings, subagent_calls
from relayd.seats.caller import Caller, identify
from relayd.seats.manage import add_seat
from relayd.system.process_tree import process_chain
from relayd.wake import notices
from relayd_api.client import Client
from relayd_auth.errors import Refused
from tests.api.test_mcp import agent, anyio_backend  # noqa: F401
from tests.formats.test_released_stores import holding as with_store
from tests.support.imports import Agmsg, bring
from tests.support.mail import clock_off_by
from tests.support.processes import eventually

SECRET = "zq7hunter2xk"
ALICE = Caller(seat="alice")


def holding(machine, text=SECRET):
    """The files of its home that hold the text."""
    home = Path(machine.home.path)
    found = (path for path in home.rglob("*") if path.is_file())
    return sorted(str(p.relative_to(home)) for p in found if text.encode() in p.read_bytes())


def send(node, body=SECRET, to="bob", **more):
    return sending.send(identify(node, ALICE), sending.Draft(to=to, body=body, **more)).id


@pytest.mark.long
def test_every_kind_of_text_leaves_every_home_even_one_that_was_away(fleet):
    laptop, hub, far = machines = fleet.line(laptop="alice", hub="bob", far="carol")
    hub.run("room", "create", "plans")
    fleet.settle(machines)
    (hub.folder / "key.txt").write_text(f"file {SECRET}")
    mail = hub.send("bob", "alice,carol", f"{SECRET} filler\n" * 3000, "--attach", "key.txt")
    post = hub.json("room", "post", "plans", SECRET, "--attach", "key.txt", "--as", "bob")["id"]
    task = laptop.json("task", "add", "Ship it", "--as", "alice")["id"]
    fleet.settle(machines)
    reply = far.send("carol", "bob", "that was a key", "--reply-to", mail)
    hub.run("task", "claim", task, "--as", "bob")
    hub.run("task", "note", task, f"note {SECRET}", "--as", "bob")
    hub.run("task", "handover", task, "--state", SECRET, "--next", "go on", "--as", "bob")
    note, handover = (step["id"] for step in hub.json("task", "show", task)["history"][-2:])
    assert f"[{note[:12]}]" in hub.run("task", "show", task).out
    fleet.settle(machines)
    for machine in machines:
        assert len(machine.json("search", SECRET)) == 3  # The task's lead was sent the handover.
        eventually(lambda m=machine: any("files/" in p for p in holding(m)), "the file to arrive")
    far.run("room", "file", "plans")
    backup = far.json("backup")["file"]
    far.run("down")

    first = hub.json("erase", mail, "--as", "bob", "--yes")
    assert "hub" in first["confirmed"] and "far" in first["unconfirmed"]
    assert first["warnings"] == [
        f"The file key.txt stays, since it is also attached to {post[:12]}."
    ]
    assert Client(hub.home).team("shop", "bob").erase(post).kind == "post"
    hub.run("erase", note[:12], "--as", "bob", "--yes")
    assert "Erased the handover" in laptop.as_person("erase", handover, "--yes").out
    fleet.settle([laptop, hub])
    far.run("sync")

    def everyone_has_confirmed():
        with laptop.open() as node:
            return not any(erase(node, ALICE, e).unconfirmed for e in (mail, post, note, handover))

    eventually(everyone_has_confirmed, "every node to confirm")
    assert laptop.json("erase", mail)["backups_elsewhere"]["far"][-1] == Path(backup).name
    assert backup in far.json("erase", mail)["backups"]
    for machine in machines:
        assert [path for path in holding(machine) if not path.startswith("backups/")] == []
    assert far.json("search", SECRET) == [] and len(far.json("search", "key")) == 1
    assert [each["id"] for each in far.json("thread", reply)] == [mail, reply]
    assert far.json("task", "show", task)["state"] == "handed_over"
    far.run("verify")

    # With the whole home lost, only the peers know of the erasures.
    saved = shutil.copy(backup, far.folder)
    shutil.rmtree(far.home.path)
    far.run("restore", saved)
    far.run("sync")
    assert holding(far) == [] and SECRET not in str(hub.bodies())


@pytest.mark.quick
def test_only_the_author_or_a_person_on_an_admins_node_may_erase(solo):
    with solo.open() as node:
        message = send(node)
        for caller in (Caller(seat="bob"), Caller(), Caller(seat="bob", granted_seat="bob")):
            with pytest.raises(Refused, match="only its author or a person"):
                erase(node, caller, message)
    assert "--yes" in solo.run("erase", message, "--as", "alice", code=2).err
    with solo.open() as node:
        assert holding(solo)
        assert erase(node, Caller(has_terminal=True), message).confirmed == ["solo"]
    assert holding(solo) == []


@pytest.mark.quick
def test_parts_expiry_reports_and_a_repeating_schedule_go_with_the_message(solo, monkeypatch):
    with solo.open() as node:
        add_seat(identify(node, ALICE).team, "carol")
        with monkeypatch.context() as patch:
            patch.setattr(limits, "MAX_RECIPIENTS", 1)
            send(node, to="@all", expires="1m")
        last_part = node.db.value("SELECT id FROM events ORDER BY pos DESC LIMIT 1").hex()
        operations.add(node, ALICE, NewSchedule(to="bob", body=SECRET, cron="* * * * *"))
        later = node.now() + 200
        node.now = lambda: later
        report_expired(node)
        firing.fire(node, *firing.due(node))
        scheduled = node.db.value("SELECT id FROM events ORDER BY pos DESC LIMIT 1").hex()
        kept = send(node, "this stays")
        erase(node, ALICE, last_part)
        erase(node, ALICE, scheduled)
    assert holding(solo) == []
    assert [m["id"] for m in solo.json("history") if m["stale"] != "erased"] == [kept]


@pytest.mark.quick
def test_a_node_confirms_only_after_a_crash_and_a_long_reader_are_over(solo, monkeypatch):
    def crash(node):
        raise KeyboardInterrupt

    with solo.open() as node, solo.open() as reader:
        message = send(node)
        with reader.db.snapshot():
            reader.last_pos()
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
                patch.setattr(scrub, "_vacuum", crash)
                erase(node, ALICE, message)
            report = erase(node, ALICE, message)
            assert report.unconfirmed == ["solo"] and "still reading" in report.warnings[0]
        solo.run("history")  # Any command finishes it while the daemon is down.
        assert erase(node, ALICE, message).confirmed == ["solo"]
        assert holding(solo) == []


def test_backups_are_named_and_restoring_one_brings_nothing_back(solo):
    solo.run("backup")
    message = solo.send("alice", "bob", SECRET)
    inside = solo.json("backup")["file"]
    outside = solo.json("backup", str(solo.folder / "copy.relayd"))["file"]
    assert solo.json("erase", message, "--as", "alice", "--yes")["backups"] == [inside, outside]
    assert SECRET.encode() not in Path(solo.json("backup")["file"]).read_bytes()
    solo.run("restore", outside)
    assert holding(solo) == [f"backups/{Path(inside).name}"]
    again = solo.json("erase", message)
    assert (again["confirmed"], again["backups"]) == (["solo"], [inside, outside])
    assert solo.bodies() == ["[erased]"]
    solo.run("verify")


def test_an_erasure_that_no_peer_has_outlasts_a_backup_older_than_the_message(fleet):
    laptop, server = machines = fleet.line(laptop="alice", server="bob")
    backup = laptop.json("backup")["file"]
    message = laptop.send("alice", "bob", SECRET)
    fleet.settle(machines)
    laptop.run("down")
    server.run("down")
    laptop.run("erase", message, "--as", "alice", "--yes")
    laptop.run("restore", backup)
    laptop.run("restore", backup)
    laptop.listen()
    server.run("up")
    eventually(lambda: server.bodies() == ["[erased]"], "the erasure")
    eventually(lambda: not laptop.json("erase", message)["unconfirmed"], "both to confirm")
    assert holding(laptop) == holding(server) == []


@pytest.mark.quick
def test_sending_or_importing_again_does_not_bring_it_back(solo, tmp_path):
    store = Agmsg(tmp_path / "agmsg")
    store.send(SECRET)
    bring(solo, "agmsg", store.folder)
    [imported] = solo.json("history")
    with solo.open() as node:
        for message in (imported["id"], send(node, key="once")):
            erase(node, Caller(has_terminal=True), message)
        again = sending.send(
            identify(node, ALICE), sending.Draft(to="bob", body=SECRET, key="once")
        )
    assert "was erased" in again.warnings[0]
    assert bring(solo, "agmsg", store.folder).teams[0].imported == 0
    assert holding(solo) == []


@pytest.mark.quick
def test_the_command_by_which_a_subagent_sent_it_is_not_kept(solo):
    subagent_calls.note_command(solo.home, 1, f"relayd send bob {SECRET}", by_subagent=True)
    assert holding(solo) == []


@pytest.mark.quick
def test_a_notice_that_quoted_the_subject_forgets_it_for_good(solo):
    with solo.open() as node:
        team, process = identify(node, ALICE).team, process_chain(os.getpid())[0].process
        with node.transaction():
            held = bindings.add(node, bindings.Binding(team=team.id, seat="bob", process=process))
        message = send(node)
        notice = notices.prepare(node, held, "pane")
        assert SECRET in notice.line
        erase(node, ALICE, message)
        notices.mark_lapsed(node, notice)
        assert holding(solo) == []


@pytest.mark.quick
def test_what_format_1_stored_can_be_erased(fleet):
    machine, texts = with_store(fleet, 1), ("héllo", "what do you say", "half done")
    with machine.open() as node:
        query = "SELECT id FROM events WHERE instr(raw, ?)"
        for text in texts:
            [event] = node.db.column(query, text.encode())
            assert erase(node, Caller(has_terminal=True), event.hex()).confirmed == ["laptop"]
            assert holding(machine, text) == []
    machine.run("verify")


@pytest.mark.anyio
async def test_an_agent_erases_its_own_message_and_the_copies_of_its_file(solo):
    (solo.folder / "key.txt").write_text(SECRET)
    message = solo.send("alice", "bob", "the key", "--attach", "key.txt")
    (solo.folder / "key.txt").unlink()
    solo.run("up")
    async with agent(solo, "alice") as alice, agent(solo, "bob") as bob:
        await bob("file_get", id=message)
        [copy] = solo.folder.rglob("*-key.txt")
        assert "only its author" in await bob("erase", id=message, fails=True)
        assert "Confirmed by: solo." in await alice("erase", id=message)
    assert holding(solo) == holding(solo, "key.txt") == [] and not copy.exists()


def test_a_note_with_only_a_file_is_erased_by_the_id_that_is_shown(solo):
    (solo.folder / "key.txt").write_text(SECRET)
    task = solo.json("task", "add", "Ship it", "--as", "alice")["id"]
    noted = solo.json("task", "note", task, "", "--attach", "key.txt", "--as", "alice")
    note = noted["history"][-1]["id"][:12]
    assert f"[{note}]" in solo.run("task", "show", task).out
    solo.run("erase", note, "--as", "alice", "--yes")
    assert holding(solo) == holding(solo, "key.txt") == []


def test_a_restore_does_not_bring_back_the_schedule_of_an_erased_message(solo):
    solo.run("schedule", "add", "bob", SECRET, "--cron", "@hourly", "--as", "alice")
    backup = solo.json("backup")["file"]
    with solo.open() as node:
        with clock_off_by(node, 3600):
            firing.fire(node, *firing.due(node))
        sent = node.db.value("SELECT id FROM events JOIN messages USING (pos)").hex()
        assert erase(node, ALICE, sent).backups == [backup]
    solo.run("restore")
    assert solo.json("schedule", "list") == []


def test_erase_says_when_another_team_keeps_the_file_and_how_to_erase_after_a_move(fleet):
    near, far = fleet.line(near="alice", far="bob")
    (near.folder / "key.pem").write_text(SECRET)
    sent = near.send("alice", "bob", "Look", "--attach", "key.pem")
    near.run("team", "create", "other")
    near.run("seat", "add", "carol", "--team", "other")
    near.send("carol", "carol", "Look", "--attach", "key.pem", "--team", "other")
    (warning,) = near.json("erase", sent, "--yes", "--as", "alice")["warnings"]
    assert "key.pem stays here" in warning

    moved = far.send("bob", "alice", SECRET)
    near.run("seat", "add", "bob", "--takeover", "--team", "shop")
    fleet.settle([near, far])
    assert "has moved" in far.run("erase", moved, "--yes", "--as", "bob", code=4).err
    far.run("team", "leave", "--force")
    assert "has left" in far.run("erase", moved, "--yes", code=4).err
