"""A node with its links running: in the daemon, or for the length of one `sync`."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TypeVar

import relayd
from relayd.home import Home
from relayd.locks import try_lock
from relayd.node import Node
from relayd_auth.errors import RelaydError
from relayd_sync.engine import Engine
from relayd_sync.serving import Tasks
from relayd_sync.sockets import listen_tcp, listen_unix, reason_for
from relayd_sync.worker import Worker

T = TypeVar("T")


class Runtime:
    def __init__(self, home: Home, store: Worker[Node]) -> None:
        self.home = home
        self.store = store
        self.engine = Engine(store, home.link_report, relayd.__version__)
        self.tasks = Tasks()
        self.parts: list[object] = []  # what the daemon runs beside the links

    def part(self, kind: type[T]) -> T:
        return next(part for part in self.parts if isinstance(part, kind))


@asynccontextmanager
async def running_links(home: Home, listen: str | None) -> AsyncIterator[Runtime]:
    """The caller holds the links' lock."""
    async with AsyncExitStack() as stack:
        store = Worker(lambda: Node.open(home), home.bells)
        stack.callback(store.close)
        listeners = [listen_on(listen, "--listen")] if listen else []
        listeners.append(listen_unix(home.ssh_socket))
        stack.callback(remove, home.ssh_socket)
        runtime = Runtime(home, store)
        stack.push_async_callback(runtime.engine.stop)
        stack.push_async_callback(runtime.tasks.stop, 0.3)
        await runtime.engine.start(listeners)
        yield runtime


async def take_lock(path: str, seconds: float) -> int | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while (descriptor := try_lock(path)) is None:
                await asyncio.sleep(0.02)
            return descriptor
    return None


def listen_on(address: str, option: str) -> socket.socket:
    try:
        return listen_tcp(address)
    except OSError as error:
        raise RelaydError(
            f"Cannot listen on {address}: {reason_for(error)}.",
            f"Choose another address with `relayd up {option} HOST:PORT`, or `{option} off`.",
        ) from None


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)
