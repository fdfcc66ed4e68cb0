"""The report on links is small and seldom written, and still says what each neighbour holds."""

import os
import signal
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relayd.daemon.record import running_daemon
from relayd.teams.directory import find_team
from relayd_api.client import Client
from relayd_sync.links.report import EngineReport, NodeContact, pack_report, read_report
from tests.support.processes import eventually

HEIGHTS = st.none() | st.dictionaries(st.sampled_from([b"a", b"b", b"c"]), st.integers(1, 3))
CONTACTS = st.builds(NodeContact, st.just(1.0), st.booleans(), heights=HEIGHTS)


@given(st.dictionaries(st.binary(max_size=1), CONTACTS))
@pytest.mark.quick
def test_any_clocks_are_read_back_as_they_were(tmp_path_factory, contacts):
    path, report = tmp_path_factory.getbasetemp() / "report", EngineReport([], {b"team": contacts})
    path.write_bytes(pack_report(report))
    assert read_report(str(path)) == report


@pytest.mark.quick
def test_the_size_grows_no_faster_than_the_team():
    def size(nodes):
        keys = [os.urandom(32) for _ in range(nodes)]
        contacts = {key: NodeContact(1.0, True, heights=dict.fromkeys(keys, 7)) for key in keys}
        return len(pack_report(EngineReport([], {b"team": contacts})))

    assert size(100) <= 10 * size(10)


def test_steady_mail_is_reported_in_batches_and_a_stopped_node_falls_behind(fleet):
    hub, spoke = fleet.line(hub="alice", spoke="bob")

    def held_by_neighbour(machine):
        with machine.open() as node:
            team = find_team(node, "shop").id
            (contact,) = read_report(machine.home.link_report).contacts[team].values()
            return sum(contact.heights.values()) - sum(node.clock(team).heights().values())

    versions, began = set(), time.monotonic()
    with Client(hub.home) as client:
        alice = client.team("shop", "alice")
        for _ in range(25):
            alice.send("bob", "hello")
            fleet.settle([hub, spoke])
            versions.add(os.stat(hub.home.link_report).st_mtime_ns)
        assert len(versions) <= 8 + time.monotonic() - began
        eventually(lambda: held_by_neighbour(hub) == held_by_neighbour(spoke) == 0, "level clocks")
        pid = running_daemon(spoke.home).pid
        os.kill(pid, signal.SIGSTOP)
        try:
            alice.send("bob", "unheard")
            assert held_by_neighbour(hub) == -1
        finally:
            os.kill(pid, signal.SIGCONT)
    eventually(lambda: held_by_neighbour(hub) == held_by_neighbour(spoke) == 0, "level clocks")
