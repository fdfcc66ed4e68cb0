"""A carrier works alike on the daemon's event loop and on that of a sync."""

import asyncio
import os
import socket
import sys

import psutil
import pytest
import uvloop

from relayd_auth.errors import RelaydError
from relayd_sync.replication.protocol import TUNNEL_MARKER
from relayd_sync.transport import carriers

pytestmark = [pytest.mark.quick, pytest.mark.parametrize("run", [asyncio.run, uvloop.run])]


def command(*argv):
    return carriers._command(argv, dict(os.environ), lambda: None)


def test_a_command_can_open_its_stderr_and_inherits_no_other_descriptor(run):
    async def fail(script):
        async with command("/bin/sh", "-c", script):
            pass

    with open(os.devnull) as held, pytest.raises(RelaydError) as failure:
        os.set_inheritable(held.fileno(), True)
        run(fail(f"test -e /dev/fd/{held.fileno()} || echo 'no VPN today' >/dev/stderr; exit 3"))
    assert "no VPN today" in failure.value.cause


def test_a_command_ends_with_its_link(run):
    script = f"import os; os.write(1, {TUNNEL_MARKER!r} + b'%d' % os.getpid()); os.read(0, 1)"

    async def use():
        async with command(sys.executable, "-c", script) as stream:
            return int(await asyncio.get_running_loop().sock_recv(stream, 20))

    pid = run(use())
    assert pid not in (x.pid for x in psutil.Process().children() if x.status() != "zombie")


def test_a_link_local_address_keeps_its_interface(run, monkeypatch):
    dialled, (index, name) = [], socket.if_nameindex()[0]

    class Recording(socket.socket):
        def __init__(self, *_):
            super().__init__()

        family = socket.AF_INET6

        def connect(self, address):
            dialled.append(address)

    async def dial():
        with monkeypatch.context() as patch:
            patch.setattr(socket, "socket", Recording)
            (await carriers._connect(f"fe80::1%{name}", 7422)).close()

    run(dial())
    assert [address[3] for address in dialled] == [index]
