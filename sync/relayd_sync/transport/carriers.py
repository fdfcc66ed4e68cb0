"""This module opens the byte stream under a link: TCP, or a command's stdin and stdout."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from relayd_auth.errors import Unreachable
from relayd_sync.replication.protocol import TUNNEL_MARKER, TUNNEL_WAITING
from relayd_sync.transport.carrier_process import CarrierProcess
from relayd_sync.transport.dials import Dial
from relayd_sync.transport.failures import (
    START_DAEMON,
    LoginRefused,
    Offline,
    network_failure,
)
from relayd_sync.transport.login_limit import LoginLimiter
from relayd_sync.transport.openssh import LoginPlan, plan_login
from relayd_sync.util.sockets import parse_address, reason_for

_TCP_TIMEOUT_S = 6
_COMMAND_TIMEOUT_S = 30
_MAX_BANNER_BYTES = 65536
NO_AGENT = "IdentityAgent=none"
_JUMP_SETTINGS = ("BatchMode=yes", "ConnectTimeout=8", "ControlMaster=no")


class Carrier:
    """A carrier is one attempt to reach a peer. Reserve a login to its `hosts` to open it."""

    def __init__(self, dial: Dial, logins: LoginLimiter, jump_settings: Sequence[str] = ()) -> None:
        """This may block, since it asks ssh about its configuration."""
        self.dial = dial
        self._logins = logins
        settings = (*jump_settings, *_JUMP_SETTINGS)
        login = LoginPlan(()) if dial.at else plan_login(dial.via, dial.destination, settings)
        self._argv, self.hosts = login.argv, login.hosts
        self._env = dict(os.environ)
        if NO_AGENT in jump_settings:  # for a ProxyCommand that hides its ssh in a script
            self._env.pop("SSH_AUTH_SOCK", None)

    @asynccontextmanager
    async def open(
        self, while_down: Callable[[Unreachable], None] | None = None
    ) -> AsyncIterator[socket.socket]:
        """With `while_down`, wait for a far daemon that is down, and call that each second."""

        def on_waiting() -> None:
            where = self.dial.destination or "that machine"
            down = Unreachable(f"The daemon on {where} is down.", START_DAEMON)
            if while_down is None:
                raise down
            while_down(down)

        at = self.dial.at
        opening = _tcp(at) if at else _command(self._argv, self._env, on_waiting)
        try:
            async with opening as stream:
                yield stream
        except LoginRefused:
            self._logins.refused(self.hosts)
            raise
        except Offline:
            if len(self.hosts) == 1:  # with more, it may be a jump host that found no way on
                self._logins.cancel(self.hosts)
            raise


@asynccontextmanager
async def _tcp(address: str) -> AsyncIterator[socket.socket]:
    try:
        connection = await _connect(*parse_address(address))
    except OSError as error:
        cause = f"Cannot connect to {address}: {reason_for(error)}."
        raise network_failure(cause) or Unreachable(
            cause, "Check the address, and that the node there runs with `relayd up --listen`."
        ) from None
    with connection:
        yield connection


async def _connect(host: str, port: int) -> socket.socket:
    """Try each of the name's addresses. No transport is made, since one would read the banner."""
    async with asyncio.timeout(_TCP_TIMEOUT_S):
        # uvloop's own lookup drops the scope of a link-local address.
        found = await asyncio.to_thread(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
        errors = []
        for family, *_, address in found:
            try:
                return await _connect_to(family, address)
            except OSError as error:
                errors.append(error)
        raise errors[0]  # The system lists first the address that is likeliest to work.


async def _connect_to(family: int, address: tuple[Any, ...]) -> socket.socket:
    if family == socket.AF_INET6 and address[3]:  # uvloop reads a scope only from the text.
        address = (f"{address[0].partition('%')[0]}%{address[3]}", *address[1:])
    connection = socket.socket(family, socket.SOCK_STREAM)
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.get_running_loop().sock_connect(connection, address)
    except BaseException:
        connection.close()
        raise
    return connection


@asynccontextmanager
async def _command(
    argv: tuple[str, ...], env: dict[str, str], on_waiting: Callable[[], None]
) -> AsyncIterator[socket.socket]:
    # asyncssh's own proxy_command mixes stderr into the stream, so one warning would end the link.
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    with ours:
        with theirs:
            child = CarrierProcess(argv, env, theirs)
        try:
            if not await _skip_to_marker(ours, on_waiting):
                await child.wait(1)
                raise child.failure()
            yield ours
        finally:
            await child.kill()


async def _skip_to_marker(stream: socket.socket, on_waiting: Callable[[], None]) -> bool:
    """Drop what a login script printed. Read by the byte, since what follows is asyncssh's."""
    seen, answered = bytearray(), False
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        async with asyncio.timeout(_COMMAND_TIMEOUT_S) as timeout:
            while len(seen) < _MAX_BANNER_BYTES and (byte := await loop.sock_recv(stream, 1)):
                seen += byte
                if seen.endswith(TUNNEL_MARKER):
                    return True
                if seen.endswith(TUNNEL_WAITING):
                    on_waiting()
                    if not answered:
                        await loop.sock_sendall(stream, b"\n")
                    seen, answered = bytearray(), True
                    timeout.reschedule(loop.time() + _COMMAND_TIMEOUT_S)
    return False
