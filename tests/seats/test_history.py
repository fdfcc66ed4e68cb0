import time

import pytest

from relayd.seats import bindings
from relayd.seats.history import binding_history
from relayd.system.process_tree import Process
from relayd.teams.directory import find_team

pytestmark = pytest.mark.quick
DAY_S = 86400


def test_ended_agents_are_remembered_for_thirty_days_and_up_to_a_limit(solo, monkeypatch):
    with solo.open() as node, node.transaction():
        team = find_team(node, None)
        for pid in range(1, 6):
            gone = Process(pid, 0.0, boot="an earlier boot")
            held = bindings.add(node, bindings.Binding(team=team.id, seat="bob", process=gone))
            bindings.end(node, held, "exited")

        def remembered_after(days):
            node.now = lambda: time.time() + days * DAY_S
            bindings.prune_ended(node)
            return [stay.pid for stay in binding_history(team)]

        assert remembered_after(29) == [1, 2, 3, 4, 5]
        monkeypatch.setattr(bindings, "MAX_ENDED", 2)
        assert remembered_after(29) == [3, 4, 5]
        assert remembered_after(31) == [5]
