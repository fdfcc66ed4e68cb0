"""Scheduled mail is sent once, whatever happens, and a failure is told."""

import time

import pytest

from relayd.access import grants
from relayd.mail import inbox
from relayd.mail.operations import history
from relayd.mail.requests import HistoryRequest
from relayd.schedules import firing, operations, requests, table
from relayd.schedules.problems import schedule_problems
from relayd.schedules.requests import NewSchedule
from relayd.seats.caller import Caller, identify
from relayd_api.client import Client
from relayd_auth.errors import NotFound, TooLarge
from tests.api.test_mcp import agent, anyio_backend, first_id  # noqa: F401
from tests.support.processes import eventually

ALICE, BOB, PERSON = Caller(seat="alice"), Caller(seat="bob"), Caller(has_terminal=True)
HOUR, DAY = 3600, 86400


def add(node, caller=ALICE, to="bob", **when):
    return operations.add(node, caller, NewSchedule(to=to, body="tick", timezone="utc", **when))


def run_at(node, moment):
    """Return all the mail there is after the daemon's step at that moment."""
    node.now = lambda: moment
    for schedule in firing.due(node) * 2:
        firing.fire(node, schedule)
    return list(history(node, Caller(), HistoryRequest(limit=0)))


@pytest.mark.quick
def test_missed_times_fire_once_and_no_clock_repeats_one(solo, monkeypatch):
    with solo.open() as node:
        start = time.time() // HOUR * HOUR + 60
        run_at(node, start)
        add(node, PERSON, cron="@hourly")
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(table, "save", lambda *_: 1 / 0)
            run_at(node, start + HOUR)
        for hours, count in ((0, 0), (9, 1), (1, 1), (9, 1), (10, 2), (9000, 3), (10, 3), (11, 3)):
            assert len(mail := run_at(node, start + hours * HOUR)) == count
        assert len(run_at(node, start + 12 * HOUR)) == 4  # the wrong year did not stop it
        assert all(each.scheduled and each.person for each in mail)
        bob = identify(node, BOB)
        assert inbox.unnoticed(bob.seats, bob.seat)
        assert not inbox.unnoticed(bob.seats, bob.seat, from_people=True)


@pytest.mark.quick
def test_a_seat_has_only_its_own_and_only_so_many(solo, monkeypatch):
    monkeypatch.setattr(requests, "MAX_PER_SEAT", 1)
    with solo.open() as node:
        hers, his = add(node, delay="1h"), add(node, BOB, delay="2h")
        with pytest.raises(TooLarge):
            add(node, delay="1h")
        with pytest.raises(NotFound, match="no seat"):
            add(node, PERSON, to="nobody", delay="1h")
        with pytest.raises(NotFound):
            operations.remove(node, BOB, hers.id)
        assert [each.id for each in operations.list_schedules(node, BOB)] == [his.id]
        operations.remove(node, PERSON, his.id[:6])
        assert [each.id for each in operations.list_schedules(node, PERSON)] == [hers.id]


@pytest.mark.quick
def test_a_schedule_ends_with_the_key_that_added_it(solo):
    with solo.open() as node:
        key = grants.new_key(str(solo.folder / "bot.key")).hex()
        grants.grant(node, Caller(), key, "alice")
        add(node, Caller(seat="alice", granted_seat="alice"), cron="@daily")
        assert [each.body for each in run_at(node, time.time() + DAY)] == ["tick"]
        grants.revoke(node, Caller(), key)
        assert "revoked" in run_at(node, time.time() + 2 * DAY)[-1].body


def test_a_failure_is_told_once_and_is_a_problem_until_it_is_settled(solo):
    with solo.open() as node:
        add(node, cron="@daily")
        orphan = add(node, BOB, to="alice", delay="1h")
        solo.run("seat", "remove", "bob")
        run_at(node, time.time() + DAY)
        (told,) = run_at(node, time.time() + 2 * DAY)
        assert told.to == ["alice"] and "no seat 'bob'" in told.body
        assert len(list(schedule_problems(node, has_daemon=True))) == 2
        solo.run("seat", "add", "bob")
        assert run_at(node, time.time() + 3 * DAY)[-1].body == "tick"
    problems = solo.run("status", code=None).out
    assert problems.count("was not sent") == 1 and orphan.id in problems


def test_a_schedule_outlives_the_daemon_and_a_restore_does_not_repeat_it(solo):
    add = ("schedule", "add", "bob", "tick", "--as", "alice")
    assert "No daemon" in solo.run(*add, "--in", "0.1s").err
    daily = solo.json(*add, "--cron", "0 9 1 1 *", env={"TZ": "Asia/Tokyo"})
    assert daily["timezone"] == "Asia/Tokyo" and "-01-01T00:00:00" in daily["next_at"]
    for when in (("--cron", "0 9 * * *"), ("--at", "9:00")):
        assert "time zone" in solo.run(*add, *when, env={"TZ": "XYZ-9:17"}, code=2).err
    assert "exactly one" in solo.run(*add, code=2).err
    solo.run("backup")
    solo.run("up")
    eventually(lambda: solo.bodies() == ["tick"], "the missed schedule")
    assert "(scheduled)" in solo.run("inbox", "--as", "bob").out
    solo.kill_daemon()
    assert "Asia/Tokyo" in solo.run("schedule", "list").out
    solo.run("restore")
    solo.run("up")
    (told,) = eventually(solo.bodies, "the report")
    assert "backup was restored" in told


@pytest.mark.anyio
async def test_an_agent_reminds_itself_and_a_program_writes_to_another_node(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    with Client(laptop.home) as client:
        schedules = client.team("shop", "alice").schedules
        schedules.add("bob", "over the link", delay="0.2s")
        later = schedules.add(["bob"], "later", cron="@yearly")
        eventually(lambda: server.bodies() == ["over the link"], "the message")
        assert [each.id for each in schedules.find()] == [later.id]
        schedules.remove(later.id)
        assert not client.team("shop").schedules.find()
    assert server.json("inbox", "--as", "bob")[0]["scheduled"]
    async with agent(server, "bob", flags=["--compact"]) as bob:
        reminder = {"to": "bob", "body": "Look at CI"}
        await bob("mail", tool="schedule_add", arguments=reminder | {"in": "0.5s"})
        assert "1 unread" in await bob("wait")
        kept = first_id(await bob("mail", tool="schedule_add", arguments=reminder | {"at": "9:00"}))
        assert kept in await bob("mail", tool="schedule_list")
        await bob("mail", tool="schedule_remove", arguments={"id": kept})
        assert "no schedule" in await bob("mail", tool="schedule_list")


@pytest.mark.quick
def test_a_cron_added_under_a_fast_clock_fires_once_the_clock_is_right(solo):
    with solo.open() as node:
        start = time.time() // HOUR * HOUR + 60
        run_at(node, start + 365 * DAY)
        add(node, cron="@hourly")
        assert [len(run_at(node, start + hours * HOUR)) for hours in (0, 1)] == [0, 1]


def test_a_schedules_id_chooses_its_team(solo):
    solo.run("team", "create", "other")
    solo.run("seat", "add", "alice", "--team", "other")
    words = ("alice", "tick", "--in", "1h", "--as", "alice", "--team", "other")
    solo.run("schedule", "remove", solo.json("schedule", "add", *words)["id"], "--as", "alice")
    assert solo.json("schedule", "list") == []
