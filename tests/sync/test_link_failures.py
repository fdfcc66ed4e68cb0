"""Failures that no server here can cause, in OpenSSH's words."""

import shlex
import sys

import pytest

from relayd_sync.transport import failures
from relayd_sync.transport.dials import Dial, save_dial
from relayd_sync.transport.failures import Misdirected, command_failure
from tests.support.processes import eventually

NO_ROUTE = "ssh: connect to host nas port 22: No route to host"
UNKNOWN = "ssh: Could not resolve hostname {}: Name or service not known"


@pytest.mark.parametrize(
    ("said", "code", "is_online", "lasts", "step"),
    [
        (UNKNOWN.format("srever"), 255, True, True, "spelling"),
        (UNKNOWN.format("server"), 255, False, False, "awake"),
        (UNKNOWN.format("mini.local"), 255, True, False, "awake"),
        ("ssh: connect to host a port 2: Connection refused", 255, True, True, "port"),
        ("ssh: connect to host a port 22: Connection timed out", 255, True, False, "is up"),
        (NO_ROUTE, 255, True, False, "is up"),
        ("ModuleNotFoundError: No module named 'relayd'", 1, True, True, "doctor"),
        ("The daemon on a is down.\nRun `relayd up` there.", 6, True, False, "relayd up"),
    ],
)
@pytest.mark.quick
def test_only_what_sleep_cannot_explain_becomes_a_problem(
    monkeypatch, said, code, is_online, lasts, step
):
    monkeypatch.setattr(failures.sys, "platform", "linux")
    monkeypatch.setattr(failures, "_is_on_a_network", lambda: is_online)
    failure = command_failure("/usr/bin/ssh", code, said)
    assert isinstance(failure, Misdirected) == lasts and step in failure.next_step


def test_status_on_a_mac_names_local_network_privacy(fleet):
    hub, mac = fleet.line(hub="alice", mac="bob")
    mac.run("down")
    with mac.open() as near, hub.open() as far:
        via = ("sh", "-c", f"echo {shlex.quote(NO_ROUTE.removeprefix('ssh: '))} >&2; exit 255")
        save_dial(near, Dial(far.me, via=via))
    as_a_mac = (
        "import runpy, sys, types; from relayd_sync.links import dialer;"
        "from relayd_sync.transport import failures;"
        "failures.sys = types.SimpleNamespace(platform='darwin'); dialer._MISDIRECTED_S = 0.1;"
        "runpy.run_module('relayd_cli', run_name='__main__')"
    )
    mac.spawn([sys.executable, "-c", as_a_mac, "daemon"])

    def link_problems():
        return [p for p in mac.json("status")["problems"] if "link to hub" in p["what"]]

    (problem,) = eventually(link_problems)
    assert "Local Network privacy" in problem["what"] and "System Settings" in problem["fix"]
