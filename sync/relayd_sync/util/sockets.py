"""This module listens and connects, also on Unix sockets at paths of any length."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from relayd_auth.errors import BadInput

_MAX_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS and 108 on Linux


@contextmanager
def short_path(path: str) -> Iterator[str]:
    """A name for the socket that fits the kernel's limit, for as long as the block lasts."""
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
        yield path
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="relayd-", dir="/tmp") as folder:
        os.symlink(os.path.dirname(path), f"{folder}/home")
        yield f"{folder}/home/{os.path.basename(path)}"


def listen_unix(path: str) -> socket.socket:
    with suppress(FileNotFoundError):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    with short_path(path) as name:
        listener.bind(name)
    os.chmod(path, 0o600)
    listener.listen(128)
    return listener


def connect_unix(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with short_path(path) as name:
            connection.connect(name)
    except OSError:
        connection.close()
        raise
    return connection


def parse_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise BadInput(f"{address!r} is not HOST:PORT.", "Write it like 127.0.0.1:7422.")
    return host.strip("[]"), int(port)


def listen_tcp(address: str) -> socket.socket:
    host, port = parse_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def reason_for(error: OSError) -> str:
    """The system's own words, without what Python adds to them."""
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return error.strerror or str(error) or "no answer"
