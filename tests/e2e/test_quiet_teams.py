"""What the nodes around a hub tell each other, counted as the hub relays it."""

import os
import signal
from contextlib import closing, contextmanager

import pytest

from relayd.daemon.record import running_daemon
from relayd.seats.health import read_health_reports
from relayd.status.fleet import status
from relayd.tasks import claims, updates
from relayd.tasks.requests import Edit
from relayd.teams.node_reports import read_node_reports
from tests.support.fleet import Fleet
from tests.support.patched import start_patched
from tests.support.processes import eventually
from tests.support.star import build_team, dial
from tests.tasks.test_across_nodes import acting, look
from tests.tasks.test_commands import seated

# Each daemon compares often, notes the signals that reach it, and can be made to lose one kind.
_WATCHED = """
import os
from relayd.daemon import state_sharing
from relayd_sync.links.signal_router import SignalRouter
from relayd_sync.replication import signals
state_sharing._COMPARE_EVERY_S = 1.0
receive = SignalRouter.receive
def watched(self, peer, frame, **how):
    kind = signals.check(frame.signal).kind
    with open("heard", "a") as file:
        print(kind, file=file)
    return os.path.exists(f"lose {kind}") or receive(self, peer, frame, **how)
SignalRouter.receive = watched
"""


@pytest.fixture(scope="module")
def star(tmp_path_factory):
    with closing(Fleet(tmp_path_factory.mktemp("star"))) as fleet:
        hub, *spokes = machines = build_team(fleet, 4)
        dial([(spoke, hub) for spoke in spokes])
        for machine in machines:
            (machine.folder / "heard").touch()
            start_patched(machine, _WATCHED, *["--listen", hub.address] * (machine is hub))
        for machine in machines:
            eventually(lambda each=machine: set(lags(each).values()) == {0}, "all to be level")
        yield machines


def lags(machine):
    with machine.open() as node:
        return {each.name: each.lag for each in status(node).teams[0].nodes}


def heard(machine):
    return (machine.folder / "heard").read_text().split()


def seen_events(machine):
    with machine.open() as node:
        return node.db.value("SELECT count(*) FROM events WHERE kind = 'task.seen'")


def new_task(machine):
    with acting(machine, machine.name) as actor:
        return updates.add(actor, Edit(title="Mend it")).id


@contextmanager
def stopped(machine):
    pid = running_daemon(machine.home).pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_events_and_time_bring_a_node_nothing_but_one_nodes_digests(star):
    _, a, b, _ = star
    eventually(lambda: heard(b)[-3:] == ["state.digest"] * 3, "the greetings to end")
    before = len(heard(b))
    new_task(a)
    eventually(lambda: len(heard(b)) >= before + 4, "longer than a report takes")
    assert set(heard(b)[before:]) == {"state.digest"}
    with b.open() as node:
        (words,) = (each for team, each in read_node_reports(node.home).items() if team)
    assert len(words) >= 3 and not any(word.heights for word in words.values())


def test_a_lost_report_of_a_seat_is_made_good(star):
    hub, a, b, _ = star
    (losing := hub.folder / "lose seats.health").touch()
    before = heard(hub).count("seats.health")
    seated(a, a.name)
    eventually(lambda: heard(hub).count("seats.health") > before, "the hub to lose it")
    losing.unlink()

    def is_known():
        teams = read_health_reports(b.home).values()
        return any(a.name in report.seats for reports in teams for report in reports.values())

    eventually(is_known, "the seat to be known past the hub")


def test_a_claim_takes_one_event_and_one_more_from_a_node_that_was_silent(star):
    hub, a, b, c = star
    first = b.json("task", "claim", new_task(b), "--as", b.name, "--confirm")
    assert not first["provisional"]
    eventually(lambda: seen_events(a) and not look(a, first["id"]).provisional, "the summary")
    eventually(lambda: not any(lags(hub).values()), "the hub to know that all hold it")
    with stopped(c):
        with acting(b, b.name) as actor:
            second = claims.claim(actor, new_task(b)).id
        eventually(lambda: seen_events(a) == 2, "the claimant to stop waiting")
        assert look(a, second).unseen_by == [c.name]
        eventually(lambda: lags(a)[c.name] == 3, "the hub to say how far it lags")
        assert lags(a)[b.name] == 0
    eventually(lambda: not look(a, second).provisional, "its own answer")
    eventually(lambda: lags(a)[c.name] == 0, "it to be level again")
    assert seen_events(a) == 3


def test_a_node_that_left_falls_behind_from_where_it_was(star):
    hub, a, _, c = star
    c.kill_daemon()

    def is_noted():
        reports = read_node_reports(a.home).values()
        return any(word.on_leaving for words in reports for word in words.values())

    eventually(is_noted, "its leaving to be noticed")
    new_task(hub)
    eventually(lambda: lags(a) == {"n0": 0, "n1": 0, "n2": 0, "n3": 1}, "it to lag")
