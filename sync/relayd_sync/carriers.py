"""What a link's SSH runs over: a TCP connection, or the stdin and stdout of a command."""

import asyncio
import os
import re
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

from relayd_auth.errors import Refused, RelaydError, Unreachable
from relayd_sync.dials import Dial
from relayd_sync.protocol import TUNNEL_MARKER
from relayd_sync.sockets import parse_address, reason_for

_TCP_TIMEOUT_S = 6
_COMMAND_TIMEOUT_S = 30
_MAX_BANNER_BYTES = 65536
_KEPT_STDERR_BYTES = 2000
_NOT_RUNNABLE = (126, 127)
# What OpenSSH says when waiting will not help.
_REFUSAL = re.compile(
    r"Permission denied|Host key verification failed|Too many authentication failures"
    r"|Bad configuration option|Can't open user config file|Bad owner or permissions"
)


def open_carrier(dial: Dial) -> AbstractAsyncContextManager[socket.socket]:
    return _tcp(dial.at) if dial.at else _command(dial.via)


@asynccontextmanager
async def _tcp(address: str) -> AsyncIterator[socket.socket]:
    try:
        connection = await _connect(*parse_address(address))
    except OSError as error:
        raise Unreachable(
            f"Cannot connect to {address}: {reason_for(error)}.",
            "Check that the node there was started with `relayd up --listen`.",
        ) from None
    with connection:
        yield connection


async def _connect(host: str, port: int) -> socket.socket:
    async with asyncio.timeout(_TCP_TIMEOUT_S):
        # asyncio tries each of the name's addresses; the banner stays unread in the socket.
        transport, _ = await asyncio.get_running_loop().create_connection(_Paused, host, port)
    connection: socket.socket = transport.get_extra_info("socket").dup()
    transport.abort()
    return connection


class _Paused(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        transport.pause_reading()


@asynccontextmanager
async def _command(argv: tuple[str, ...]) -> AsyncIterator[socket.socket]:
    # asyncssh's own proxy_command mixes stderr into the stream, so one warning would end the link.
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    with ours:
        with theirs:
            child = await _spawn(argv, theirs)
        said = bytearray()
        listening = asyncio.create_task(_keep_stderr(child, said))
        try:
            if not await _skip_to_marker(ours):
                await asyncio.wait([listening], timeout=1)
                raise command_failure(argv[0], child.returncode, said.decode(errors="replace"))
            yield ours
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            await asyncio.wait([listening], timeout=0.2)
            listening.cancel()


async def _spawn(argv: tuple[str, ...], stream: socket.socket) -> asyncio.subprocess.Process:
    try:
        return await asyncio.create_subprocess_exec(
            *argv,
            stdin=stream.fileno(),
            stdout=stream.fileno(),
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise Refused(
            f"Cannot run {argv[0]}: {error.strerror}.", "Add the link again with a working command."
        ) from None


async def _keep_stderr(child: asyncio.subprocess.Process, said: bytearray) -> None:
    assert child.stderr
    while chunk := await child.stderr.read(4096):
        said += chunk
        del said[:-_KEPT_STDERR_BYTES]
    await child.wait()


async def _skip_to_marker(stream: socket.socket) -> bool:
    """Drop what a login script printed. Read by the byte, since what follows is asyncssh's."""
    seen = bytearray()
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        async with asyncio.timeout(_COMMAND_TIMEOUT_S):
            while len(seen) < _MAX_BANNER_BYTES and (byte := await loop.sock_recv(stream, 1)):
                seen += byte
                if seen.endswith(TUNNEL_MARKER):
                    return True
    return False


def command_failure(program: str, exit_code: int | None, stderr: str) -> RelaydError:
    lines = [line.strip() for line in stderr.splitlines() if line.strip(" @")]
    ending = "did not reach relayd" if exit_code is None else f"exited with {exit_code}"
    cause = " ".join(lines[-3:]) or f"{os.path.basename(program)} {ending}."
    if exit_code in _NOT_RUNNABLE or _REFUSAL.search(stderr):
        return Refused(
            cause, "Make that work with no prompt, or run `relayd peer add HOST --dedicated-key`."
        )
    return Unreachable(cause, "Check that the machine is up and `relayd up` has been run there.")
