"""One message at a time."""

import http.client
import json
import subprocess
from contextlib import closing
from statistics import median

from bench import hcom
from bench.stores import newest_message, prose
from bench.timing import (
    BARE_PYTHON,
    command,
    medians,
    ms,
    relayd,
    start,
    time_to_visible,
    times_at_rest,
)
from relayd_api.client import Client
from relayd_sync.util.sockets import connect_unix
from tests.support.fleet import RELAYD
from tests.support.sshd import Sshd


def over_openssh(fleet):
    near, far = fleet.machine("near"), fleet.machine("far")
    return link_by_openssh(fleet, near, far, Sshd(far))


def link_by_openssh(fleet, near, far, sshd):
    near.run("team", "create", "shop")
    near.run("peer", "add", "server", "--ssh", sshd.ssh, "--remote-relayd", RELAYD)
    near.run("seat", "add", "alice")
    far.run("seat", "add", "bob")
    fleet.settle([near, far])
    return near, far


def times_to_watch(near, far, body):
    """From a request by the standard library's client until `relayd watch` prints the message."""
    request = json.dumps({"from": "alice", "to": "bob", "body": body}).encode()
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with (
        subprocess.Popen([RELAYD, "watch", "--json"], env=far.env, **pipes) as watch,
        closing(http.client.HTTPConnection("relayd")) as connection,
    ):

        def send():
            connection.request("POST", "/v1/teams/shop/messages", request)
            answer = connection.getresponse()
            assert answer.read() and answer.status == 201
            assert json.loads(watch.stdout.readline())["body"] == body

        try:
            connection.sock = connect_unix(near.home.api_socket)
            assert watch.stderr.readline().startswith(b"Watching")
            return times_at_rest(send)
        finally:
            watch.kill()


def measure(fleet):
    body = prose()
    with closing(hcom.Pair(fleet)) as pair:
        argv, env = [*pair.send, body], pair.near.env
        theirs = median(time_to_visible(lambda: start(argv, env), pair.arrived))
        their_send, bare = medians([command(argv, env), command(BARE_PYTHON, env)])

    def row(work, times):
        figure = f"{ms(median(times))} (slowest of {len(times)}: {ms(times[-1])})"
        return (
            work,
            figure,
            f"hcom's command, {ms(theirs)}: {theirs / median(times):.1f} times faster",
        )

    pairs = {"TCP": fleet.line(near="alice", far="bob"), "OpenSSH": over_openssh(fleet)}
    for carrier, (near, far) in pairs.items():
        with far.open() as node, Client(near.home) as client:
            alice, send = (
                client.team("shop", "alice"),
                [RELAYD, "send", "bob", body, "--as", "alice"],
            )
            for what, work in (
                ("HTTP send", lambda alice=alice: alice.send("bob", body)),
                ("`send` command", lambda send=send, near=near: start(send, near.env)),
            ):
                times = time_to_visible(work, lambda: newest_message(node))
                yield row(f"{what} to visible on another node, {carrier}", times)
        times = times_to_watch(near, far, body)
        yield row(f"a bare HTTP client to the other node's `watch`, {carrier}", times)

    near.run("seat", "add", "carol")
    for state in ("up", "down"):
        near.run(state)
        given = relayd(near, "send", "carol", body, "--as", "alice")
        piped = relayd(near, "send", "carol", "--as", "alice", stdin=body.encode())
        *ours, bare = medians([given, piped, command(BARE_PYTHON, near.env)])
        for how, time in zip(("as an argument", "on stdin"), ours, strict=True):
            yield (
                f"local `send`, daemon {state}, body {how}",
                ms(time),
                f"{time / bare:.1f} times `python -c pass`; hcom takes {ms(their_send)}",
            )
