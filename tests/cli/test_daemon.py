import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import relayd
from relayd.daemon.record import DaemonOptions, running_daemon
from relayd.daemon.supervisor import LOG_BYTES, OLD_LOGS
from relayd_api.client import Client
from relayd_sync.util.sockets import connect_unix, parse_address
from tests.support.processes import eventually, free_address
from tests.support.versions import OLD_RELAYD, OLD_VERSION


def serving(machine):
    return eventually(lambda: running_daemon(machine.home), "the daemon to serve")


def test_a_second_copy_is_refused(solo):
    pid = solo.json("up")["pid"]
    assert str(pid) in solo.run("daemon", code=4).err
    assert solo.json("up")["pid"] == pid == Client(solo.home).status().daemon.pid


def test_ups_at_once_make_one_daemon(solo):
    ups = [solo.start("up", "--json") for _ in range(3)]
    assert {up.finish().json()["pid"] for up in ups} == {serving(solo).pid}


@pytest.mark.parametrize("command", ["up", "daemon"])
def test_a_daemon_of_another_version_is_replaced(solo, command):
    old = solo.spawn([*OLD_RELAYD, "daemon"])
    assert serving(solo).version == OLD_VERSION
    assert OLD_VERSION in solo.run("status", "--check", code=1).out
    solo.start(command)
    assert old.finish().code == 0
    assert serving(solo).version == relayd.__version__
    solo.run("status", "--check")


def test_it_stops_cleanly_with_streams_open(fleet):
    hub, far = fleet.machine("hub"), fleet.machine("far")
    hub.address = free_address()
    daemon = hub.start("daemon", "--listen", hub.address)
    hub.run("team", "create", "shop")
    serving(hub)
    far.join(hub)
    with (
        Client(hub.home) as client,
        client.team("shop").events(),
        connect_unix(hub.home.api_socket),
        connect_unix(hub.home.command_socket),
        socket.create_connection(parse_address(hub.address)),
    ):
        hub.run("down")
        assert daemon.finish().code == 0  # so `down` did not have to kill it
    assert not list(Path(hub.home.path).glob("*.sock"))


def test_a_killed_daemon_leaves_nothing_in_the_way(solo):
    os.kill(solo.json("up")["pid"], signal.SIGKILL)
    eventually(lambda: not solo.json("status")["daemon"]["running"])
    assert solo.json("up")["pid"] == Client(solo.home).status().daemon.pid


def test_the_log_is_bounded(solo):
    chatty = (
        "import logging, signal, relayd_cli.entry\n"
        "def chatter(*_):\n"
        "    for line in ['x' * 1000] * 5000 + ['the last line']:\n"
        "        logging.getLogger('relayd').warning(line)\n"
        "signal.signal(signal.SIGUSR1, chatter)\n"
        "relayd_cli.entry.main()"
    )
    solo.spawn([sys.executable, "-c", chatty, "daemon", "--detached"])
    os.kill(serving(solo).pid, signal.SIGUSR1)

    def logs():
        return list(Path(solo.home.path).glob("daemon.log*"))

    def has_last_line():
        # The file is missing for a moment each time that the logs rotate.
        with suppress(FileNotFoundError):
            return "the last line" in Path(solo.home.daemon_log).read_text()

    eventually(has_last_line)
    solo.run("down")
    assert len(logs()) == 1 + OLD_LOGS and all(log.stat().st_size <= LOG_BYTES for log in logs())


def test_options_are_remembered_unless_they_fail(solo):
    listen, http = free_address(), free_address()
    solo.run("up", "--listen", listen, "--http", http)
    solo.run("down")
    solo.run("up")
    assert serving(solo).options == DaemonOptions(listen, http)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = solo.run("up", "--http", f"127.0.0.1:{taken.getsockname()[1]}", code=1)
    assert "Cannot listen" in failed.err and serving(solo).options == DaemonOptions(listen, http)
    solo.run("up", "--http", "off")
    assert serving(solo).options == DaemonOptions(listen, None)


@pytest.mark.parametrize("length", [300, 900])
def test_a_very_long_home(fleet, length):
    deep, far = fleet.machine("deep", init=False), fleet.machine("far")
    deep.env["RELAYD_HOME"] = str(deep.folder.joinpath(*["a long name " * 10] * 8))[:length]
    deep.run("team", "create", "shop")
    deep.run("seat", "add", "alice")
    far.join(deep, carrier="tunnel")
    deep.send("alice", "alice", "from the depths")
    deep.run("sync")
    assert far.bodies() == ["from the depths"]


def test_sync_moves_mail_both_ways_with_no_daemon(fleet):
    hub, laptop = fleet.line(hub="bob", laptop="alice")
    laptop.run("down")
    assert "not left this machine" in laptop.run("send", "bob", "out", "--as", "alice").err
    hub.send("bob", "alice", "in")
    assert "In sync with hub" in laptop.run("sync").out
    assert hub.bodies() == laptop.bodies() == ["out", "in"]
    assert running_daemon(laptop.home) is None


def test_one_peer_refuses_us_and_the_others_carry_on(fleet):
    friend, me = fleet.line(friend="bob", me="alice")
    strict = fleet.machine("strict")
    strict.run("team", "create", "club")
    me.join(strict)
    me.run("down")
    strict.run("team", "remove-node", "me")
    me.run("up")

    def links():
        return {link["peer"]: link for link in me.json("status")["links"]}

    eventually(lambda: links()["strict"]["state"] == "refused", "the refusal")
    assert links()["strict"]["error"] in me.run("status", "--check", code=1).out
    me.send("alice", "bob", "still here", "--team", "shop")
    assert "strict was not reached" in me.run("sync").err
    assert friend.bodies() == ["still here"] and links()["friend"]["state"] == "up"
