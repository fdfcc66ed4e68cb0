"""Pid namespaces that share a home, as containers do. A stored pid means nothing in another."""

import os
import signal
import subprocess
import sys

import pytest

from relayd.daemon.record import running_daemon
from tests.support.fleet import Machine
from tests.support.processes import eventually, program, unavailable
from tests.support.releases import RELEASES, released


def in_new_namespace(machine, script, *arguments):
    """The script is process 1 there, so its first child is process 2."""
    if sys.platform != "linux":
        pytest.skip("only Linux has pid namespaces")
    unshare = [program("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"]
    unshare += ["--map-root-user"] * bool(os.geteuid())
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        unavailable("making namespaces is not permitted here")
    return machine.spawn([*unshare, "sh", "-c", script, "sh", *arguments])


@pytest.fixture(params=["working tree", *RELEASES])
def contained(request, tmp_path):
    """A machine whose daemon, of this version, is process 2 of a namespace."""
    box = Machine(tmp_path / "box", "box")  # in no fleet, which would kill the stored pid
    command = box.command
    if request.param in RELEASES:
        command = released(request.param).install(tmp_path / "venv")
    request.addfinalizer(in_new_namespace(box, '"$@" daemon & wait', *command).kill)
    assert eventually(lambda: running_daemon(box.home), "the daemon to serve").pid == 2
    return box


@pytest.mark.parametrize("socket", ["there", "deleted"])
def test_a_stranger_with_the_daemons_pid_is_left_alone(contained, socket):
    if socket == "deleted":
        os.unlink(contained.home.command_socket)
    script = 'sleep 600 & "$@" down; echo $? $! $(grep State /proc/$!/status)'
    done = in_new_namespace(contained, script, *contained.command).finish()
    assert done.out == "4 2 State: S (sleeping)\n" and "was left alone" in done.err
    assert running_daemon(contained.home)


def test_the_host_ends_a_containers_daemon_by_its_true_pid(tmp_path):
    box = Machine(tmp_path, "box")
    # The host is a namespace too, so that a wrong signal could reach only this test's `sleep`.
    script = """sleep 600 & stranger=$!
    unshare --pid --fork --mount-proc sh -c '"$@" daemon & wait' sh "$@" &
    until [ -s "$RELAYD_HOME/daemon.json" ]; do sleep 0.05; done
    "$@" down; echo $stranger $(grep State /proc/$stranger/status)"""
    done = in_new_namespace(box, script, *box.command).finish()
    assert done.out == "The daemon is down.\n2 State: S (sleeping)\n", done.err


def test_a_stuck_daemon_with_no_socket_is_still_ended(solo):
    pid = solo.json("up")["pid"]
    os.unlink(solo.home.command_socket)
    os.kill(pid, signal.SIGSTOP)
    solo.run("down")
    assert running_daemon(solo.home) is None
