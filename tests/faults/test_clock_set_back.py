"""What was noted under a fast clock does not last until the clock has caught up with it."""

import time

import pytest

from relayd.status.problems import fault_problems
from relayd.teams.directory import find_team
from relayd.wake import budget
from relayd.wake.settings import settings
from relayd_sync.links.report import EngineReport, PeerFault

pytestmark = pytest.mark.quick
DAY_S = 86400


def test_wakes_leave_the_budget(solo, monkeypatch):
    with solo.open() as node:
        team, now = find_team(node, "shop"), time.time()

        def set_clock(days):
            monkeypatch.setattr(node, "now_ms", lambda: int((now + days * DAY_S) * 1000))

        set_clock(365)
        for _ in range(settings(node.home).seat_budget - 1):
            budget.record_wake(node, team.id, "bob")
        for day in (0, 2, 4):
            set_clock(day)
            assert budget.allows(team, "bob")
            budget.record_wake(node, team.id, "bob")


def test_a_peers_fault_leaves_status():
    def shown(at):
        return list(fault_problems(EngineReport(faults=[PeerFault(b"k", "greeted twice", at)]), {}))

    assert shown(time.time())
    assert not shown(time.time() + 365 * DAY_S)
