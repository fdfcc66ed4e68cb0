"""What the daemon holds for clients that close, idle or vanish. These also hold hypercorn's
private connection class to what `relayd_sync.server.http_connection` expects of it."""

import http.client
import json
import resource
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from relayd.daemon.record import running_daemon
from relayd_sync.util.sockets import connect_unix
from tests.support.processes import eventually

LIMIT = 128
TEAMS = b"GET /v1/teams HTTP/1.1\r\nhost: relayd\r\n\r\n"
EVENTS = b"GET /v1/teams/shop/events HTTP/1.1\r\nhost: relayd\r\n\r\n"
WAIT = b"GET /v1/teams/shop/inbox/wait?seat=bob&timeout=3600 HTTP/1.1\r\nhost: relayd\r\n\r\n"
POST = b"POST %s HTTP/1.1\r\nhost: relayd\r\ncontent-length: %d\r\n\r\n"


def start(machine, ulimit):
    up = machine.spawn(["sh", "-c", f'ulimit {ulimit} && exec "$@" up', "sh", *machine.command])
    assert up.finish().code == 0
    return psutil.Process(running_daemon(machine.home).pid)


@pytest.fixture
def daemon(solo):
    return start(solo, f"-n {LIMIT}")


def connect(machine, sent=b"", path=None):
    connection = connect_unix(path or machine.home.api_socket)
    connection.settimeout(30)
    with suppress(ConnectionError):  # an answer may come before all is sent
        connection.sendall(sent)
    return connection


def answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def status_of_a_call(machine):
    with connect(machine, TEAMS) as connection, answer(connection) as response:
        return response.status


def clients_of(daemon):
    paths = [each.laddr for each in daemon.net_connections("unix")]
    return sum(path.endswith(("api.sock", "command.sock")) for path in paths) - 2


def problems(machine):
    return str(machine.json("status", code=None)["problems"])


def test_calls_far_past_the_limit_leave_nothing_open(solo, daemon):
    assert {status_of_a_call(solo) for _ in range(3 * LIMIT)} == {200}
    eventually(lambda: clients_of(daemon) == 0)


def test_a_client_that_vanishes_at_any_point_leaves_nothing_open(solo, daemon):
    unread = b"x" * 2_000_000
    for sent in (
        b"",
        TEAMS[:20],
        POST % (b"/v1/teams", 100) + b"{",
        POST % (b"/nowhere", len(unread)) + unread,
        POST % (b"/v1/teams", 10**9) + unread,
        EVENTS,
        WAIT,
        TEAMS * 3,
        EVENTS + TEAMS,
        WAIT + TEAMS,
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    ):
        connect(solo, sent).close()
    with connect(solo, path=solo.home.command_socket):  # it never says what it wants
        assert status_of_a_call(solo) == 200
        eventually(lambda: clients_of(daemon) == 0)
    assert "Traceback" not in Path(solo.home.daemon_log).read_text()


def test_a_connection_is_kept_alive_and_answered_after_a_half_close(solo, daemon):
    with connect(solo, TEAMS) as connection:
        assert json.load(answer(connection))[0]["name"] == "shop"
        connection.sendall(TEAMS)
        connection.shutdown(socket.SHUT_WR)
        assert json.load(answer(connection))[0]["name"] == "shop"
        assert connection.recv(1) == b""


@pytest.mark.parametrize("sent", [b"", TEAMS, POST % (b"/v1/teams", 100)])
def test_idle_connections_make_way(solo, daemon, sent):
    with ExitStack() as held:
        for _ in range(2 * LIMIT):
            held.enter_context(connect(solo, sent))
        assert status_of_a_call(solo) == 200
    assert "Too many open files" not in Path(solo.home.daemon_log).read_text()


def test_streams_cannot_take_the_last_descriptors_and_status_says_so(solo, daemon):
    assert "near its limit" not in problems(solo)
    with ExitStack() as held:
        streams = [held.enter_context(connect(solo, EVENTS)) for _ in range(LIMIT)]
        assert held.enter_context(answer(streams[0])).status == 200
        assert "too many connections" in json.load(answer(streams[-1]))["detail"]
        assert "near its limit of 128" in problems(solo)
        assert solo.json("approvals") == []  # only the daemon can answer this
    eventually(lambda: "near its limit" not in problems(solo))
    assert status_of_a_call(solo) == 200


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="prlimit is Linux's")
def test_the_soft_limit_is_raised_and_running_out_is_survived(solo):
    daemon = start(solo, "-Sn 100")
    soft, hard = daemon.rlimit(resource.RLIMIT_NOFILE)
    assert soft == min(hard, 8192)
    log = Path(solo.home.daemon_log)
    daemon.rlimit(resource.RLIMIT_NOFILE, (3, hard))
    with connect(solo, TEAMS) as waiting:
        eventually(lambda: "cannot accept" in log.read_text())
        assert "near its limit" in problems(solo)
        daemon.rlimit(resource.RLIMIT_NOFILE, (soft, hard))
        assert answer(waiting).status == 200
    assert log.read_text().count("cannot accept") == 1
