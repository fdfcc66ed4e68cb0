"""A runtime is a node with its links running: in the daemon, or for the length of one `sync`."""

import asyncio
import os
import socket
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TypeVar

import relayd
from relayd.common.home import Home
from relayd.common.locks import try_lock
from relayd.features import FILE_CATALOG
from relayd.store.node import Node
from relayd.store.payloads import load_registered
from relayd.system.disk import write_back
from relayd_auth.errors import RelaydError
from relayd_sync.broker.sessions import BrokerSessions
from relayd_sync.files.server import FileServer
from relayd_sync.files.store import FileStore
from relayd_sync.files.transfer import FileTransfer
from relayd_sync.jobs.supervisor import JobSupervisor
from relayd_sync.links.engine import Engine
from relayd_sync.storage.async_store import AsyncStore
from relayd_sync.util.sockets import listen_tcp, listen_unix, reason_for
from relayd_sync.util.tasks import BackgroundTasks

T = TypeVar("T")

_RETRY_DEFERRED_S = 2.0
_CONNECTING_S = 5.0


class Runtime:
    def __init__(self, home: Home, store: AsyncStore[Node]) -> None:
        self.home = home
        self.store = store
        self.jobs = JobSupervisor(home.job_report)
        self.engine = Engine(store, self.jobs, home.link_report, relayd.__version__)
        catalog = load_registered(FILE_CATALOG)
        files = FileStore(home.files, write_back)
        self.files = FileTransfer(self.engine, catalog, files, home.file_report)
        FileServer(self.engine, self.files).add_routes()
        self.brokers = BrokerSessions(self.engine, self.files, self.jobs)
        self.tasks = BackgroundTasks(self.jobs.report_one_off)
        self.parts: list[object] = []  # what the daemon runs beside the links
        # A command may have started the daemon, so until then a silent node is not yet away.
        self.connecting_until = time.monotonic() + _CONNECTING_S

    def part(self, kind: type[T]) -> T:
        return next(part for part in self.parts if isinstance(part, kind))


@asynccontextmanager
async def running_links(home: Home, listen: str | None) -> AsyncIterator[Runtime]:
    """The caller holds the links' lock."""
    async with AsyncExitStack() as stack:
        store = AsyncStore(lambda: Node.open(home), home.bells)
        stack.callback(store.close)
        listeners = [listen_on(listen, "--listen")] if listen else []
        listeners.append(listen_unix(home.ssh_socket))
        stack.callback(remove_file, home.ssh_socket)
        runtime = Runtime(home, store)
        stack.push_async_callback(runtime.engine.stop)
        stack.push_async_callback(runtime.tasks.stop, 0.3)
        stack.push_async_callback(runtime.jobs.stop, 0.3)
        runtime.jobs.start(
            "confirming arrivals",
            lambda: store.write(_answer_arrivals),
            on=store.deferred_failed,
            gather_s=_RETRY_DEFERRED_S,
        )
        await runtime.engine.start(listeners)
        runtime.files.start(runtime.jobs)
        await runtime.brokers.start()
        yield runtime


def _answer_arrivals(node: Node) -> None:
    """Make up for deferred work that failed, or that was waiting when the last process ended."""
    # It is done at once, so that a lasting failure is this job's, and status shows it.
    defer, node.defer = node.defer, lambda job: job(node)
    try:
        for team in node.readers():
            node.after_ingest(team)
    finally:
        node.defer = defer


async def acquire_lock(path: str, seconds: float) -> int | None:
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


def remove_file(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)
