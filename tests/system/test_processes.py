"""A process's identity. What macOS's kernel says is simulated, except on a Mac."""

import signal
import struct
import subprocess
import sys
import time

import msgspec
import psutil
import pytest

from relayd.harnesses.claude import keychain
from relayd.seats import bindings
from relayd.system import processes
from relayd.system.process_tree import Process, ProcessInfo, process_at, this_process
from tests.support.processes import eventually
from tests.support.puppet import Puppet


@pytest.mark.parametrize("step", [1, -1, 3600, -86400])
def test_identity_survives_a_step_of_the_clock(monkeypatch, step):
    before, created, now = this_process(), psutil.Process.create_time, time.time
    monkeypatch.setattr(psutil.Process, "create_time", lambda self: created(self) + step)
    monkeypatch.setattr(time, "time", lambda: now() + step)
    assert this_process() == before
    assert before.liveness() == "alive"


def test_an_agent_that_format_1_bound_keeps_its_seat(solo):
    agent = Puppet(solo, env={"RELAYD_SEAT": "bob"})
    agent.hook("SessionStart")
    origin = psutil.boot_time() if sys.platform == "linux" else 0
    started = round(psutil.Process(agent.pid).create_time() - origin, 2)
    with solo.open() as node:
        (held,) = bindings.active(node)
        bindings.change(
            node, held.generation, process=Process(agent.pid, started, *processes.pid_scope())
        )
    assert solo.seats()["bob"]["state"] == "here"
    assert agent.json("whoami")["seat"] == "bob"


def test_only_the_process_that_was_meant_is_signalled():
    with subprocess.Popen(["sleep", "300"]) as child:
        meant = process_at(child.pid)
        try:
            assert abs(processes.start_date(meant.started) - time.time()) < 60
            for other in ({"started": meant.started - 5}, {"boot": "old"}, {"namespace": "other"}):
                assert not msgspec.structs.replace(meant, **other).send_signal(signal.SIGKILL)
            assert meant.send_signal(signal.SIGTERM)
            eventually(lambda: meant.liveness() == "dead", "a zombie to count as dead")
        finally:
            child.kill()
    assert child.returncode == -signal.SIGTERM


def kinfo_proc(state=2, tty=0x10000003, foreground=70):
    packed = bytearray(b"\xaa" * 648)
    struct.pack_into("=qi", packed, 0, 1_800_000_000, 250_000)
    packed[36] = state
    for offset, value in ((564, 70), (572, tty), (576, foreground)):
        struct.pack_into("=i", packed, offset, value)
    return bytes(packed)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (kinfo_proc(), (1_800_000_000.25, False, 0x10000003, True)),
        (kinfo_proc(foreground=71), (1_800_000_000.25, False, 0x10000003, False)),
        (kinfo_proc(state=4), (1_800_000_000.25, False, 0x10000003, False)),
        (kinfo_proc(state=5, tty=-1), (1_800_000_000.25, True, None, False)),
        (b"", None),
    ],
    ids=["in front", "behind", "suspended", "zombie", "gone"],
)
def test_what_a_macs_kernel_says_is_read(monkeypatch, answer, expected):
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setattr(
            processes, "_sysctl", lambda name, size: {(1, 14, 1, 70, 648): answer}[*name, size]
        )
        found = processes.stat(70)
    assert found == expected


def test_a_script_under_a_macs_framework_python_is_known_by_its_own_name():
    argv = ["/opt/Python.app/Contents/MacOS/Python", "/usr/local/bin/aider"]
    assert ProcessInfo(this_process(), argv).program == "aider"


@pytest.mark.parametrize(
    ("env", "is_named"),
    [
        ({"SSH_CLIENT": "192.0.2.1 5000 22"}, True),
        ({"SSH_CLIENT": "192.0.2.1 5000 22", "ANTHROPIC_API_KEY": "fake"}, False),
        ({}, False),
    ],
)
def test_a_claude_that_cannot_reach_the_keychain_is_named(solo, monkeypatch, env, is_named):
    Puppet(solo, env={"RELAYD_SEAT": "bob", **env}).hook("SessionStart")
    with solo.open() as node, monkeypatch.context() as mac:
        bindings.change(node, bindings.active(node)[0].generation, spawned_by="alice")
        mac.setattr(sys, "platform", "darwin")
        named = [problem.what for problem in keychain.keychain_problems(node)]
    assert ["bob" in what and "Keychain" in what for what in named] == [True] * is_named
