"""`report` and `--since`, through every interface."""

import time
from datetime import datetime

import pytest

from relayd.activity.periods import AgentPeriod
from relayd.common.dates import parse_since
from relayd.mail.sending import Draft, send
from relayd.seats.caller import Caller, identify, user_name
from relayd.seats.manage import person_seat
from relayd.tasks import claims, updates
from relayd.tasks.updates import Edit
from relayd_api.client import Client
from relayd_auth.errors import BadInput
from tests.api.test_mcp import agent
from tests.support.control import Site, held
from tests.support.mail import clock_off_by
from tests.support.processes import eventually

HOUR_MS = 3_600_000


@pytest.fixture
def anyio_backend():
    return "asyncio"


def play_a_night(machine):
    with machine.open() as node:
        alice, bob = (identify(node, Caller(seat=name)) for name in ("alice", "bob"))
        now_ms, owner = node.now_ms(), person_seat(alice.team, user_name())
        node.now = lambda: time.time() - 86400
        claims.move(alice, updates.add(alice, Edit(title="Yesterday's")).id, "done")
        node.now = time.time
        with node.transaction():
            for number in range(30):
                task = updates.add(alice, Edit(title=f"<b>Task\x1b[2J {number}")).id
                if number < 20:
                    claims.move(bob, task, "done")
                run = {"seat": f"w{number}", "generation": 900 + number, "until_ms": now_ms}
                end = {"outcome": "died", "signal": "9"} if number == 7 else {"outcome": "quit"}
                for period in (
                    AgentPeriod(**run, **end, state="running", since_ms=now_ms - HOUR_MS),
                    AgentPeriod(**run, state="waiting", since_ms=now_ms - number * 60_000),
                ):
                    node.record(alice.team.id, period)
            claims.claim(bob, task)
            claims.move(bob, task, "block", "no password")
            alice = identify(node, Caller(seat="alice"))
            send(alice, Draft(to=f"{owner.name}{node.name}", body="Ship it?"))


@pytest.mark.quick
def test_since_reads_durations_and_local_times():
    def ms(*parts):
        return round(datetime(*parts).timestamp() * 1000)

    now = ms(2026, 9, 2, 8)
    assert parse_since(" 1H 30m", now) == now - 1.5 * HOUR_MS
    assert parse_since("22:00", now) == ms(2026, 9, 1, 22)
    assert parse_since("7:30", now) == ms(2026, 9, 2, 7, 30)
    assert parse_since("Yesterday", now) == ms(2026, 9, 1)
    for bad in ("", "soon", "25:00", "2027-01-01", "-1h"):
        with pytest.raises(BadInput):
            parse_since(bad, now)


@pytest.mark.anyio
async def test_a_busy_night_fits_one_screen_everywhere(solo):
    play_a_night(solo)
    text = solo.run("report").out
    assert len(text.splitlines()) < 24 and "\x1b" not in text and "Yesterday" not in text
    wanted = ("Tasks finished: 20 (17 more", "Tasks left: 10", "blocked (held by bob)", "Ship it?")
    assert all(part in text for part in (*wanted, "killed by signal 9", "waited 29m")), text
    assert solo.json("report", "--since", "2d")["tasks_finished"]["count"] == 21
    assert len(solo.json("task", "list", "--since", "12h")) == 30
    assert len(solo.json("history", "--since", "1h")) == 22
    assert solo.json("history", "--since", "0s") == []
    assert solo.json("seat", "history", "--since", "today") == []
    assert "not a date" in solo.run("report", "--since", "soon", code=2).err
    solo.run("up")
    with Client(solo.home) as client:
        found = client.report(since="30m", limit=2)
        assert (found.agents_started.count, found.agents_ended.count) == (0, 30)
        assert [item.seconds for item in found.waits.items] == [29 * 60, 28 * 60]
        assert len(client.team("shop").tasks.find(since="12h")) == 30
        assert client.team("shop").history(since="0s") == []
    async with agent(solo, "alice") as alice:
        told = await alice("report")
        assert "Tasks finished: 20" in told and "21 messages" in told and "Ship it?" not in told


def test_an_approval_counts_while_it_waits_and_after(solo):
    site = Site(solo)
    solo.run("up")
    site.rule("ask", "peek")
    with site.tmux:
        seat, _ = site.program("echo ready; sleep 300", "ready")
        request = held(solo.start("peek", seat, "--as", "alice"))

        def waits():
            return solo.json("report")["waits"]["items"]

        eventually(lambda: any(each["seconds"] > 1 for each in waits()), "the approval to wait")
        site.approve(request)
        eventually(
            lambda: ["peek approved, from" in each["text"] for each in waits()] == [True],
            "the wait to be logged",
        )
        assert [each["seat"] for each in solo.json("seat", "history", "--since", "1h")] == [seat]


@pytest.mark.quick
def test_since_finds_mail_that_a_slow_clock_moved_back_and_report_marks_it_expired(solo):
    with solo.open() as node:
        alice = identify(node, Caller(seat="alice"))
        person_seat(alice.team, user_name())
        alice = identify(node, Caller(seat="alice"))
        with clock_off_by(node, -5):
            send(alice, Draft(to=[f"{user_name()}@solo"], body="Decide", expires="1s"))
        with clock_off_by(node, -86400):
            send(alice, Draft(to=["bob"], body="Dated yesterday"))
    assert solo.bodies("--since", "12h") == ["Decide"]
    assert solo.bodies("--since", "2d") == ["Decide", "Dated yesterday"]
    (mail,) = solo.as_person("report", "--json").json()["mail"]["items"]
    assert mail["text"].endswith("1 message: Decide [expired]")
