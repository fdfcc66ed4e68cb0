"""The pages' loopback listener, which opens when a person asks for a link."""

import asyncio
import logging
import socket
from importlib import import_module

from relayd.daemon.runtime import Runtime
from relayd.seats.caller import Caller, require_person
from relayd_api.web.logins import Logins
from relayd_auth.errors import RelaydError
from relayd_sync.serving import HttpServer
from relayd_sync.sockets import reason_for

logger = logging.getLogger("relayd")

_LOOPBACK = "127.0.0.1"


class Door:
    def __init__(self, runtime: Runtime) -> None:
        self.logins = Logins(runtime.home)
        self._runtime = runtime
        self._listener: asyncio.Server | None = None
        self._server: HttpServer | None = None
        self._opening = asyncio.Lock()
        if self.logins.count:
            runtime.tasks.start(self._reopen())

    async def link(self, caller: Caller, port: int | None = None) -> str:
        await self._runtime.store.read(lambda n: require_person(n, caller, "log in to the pages"))
        async with self._opening:
            if port and not (self._listener and port == self.logins.port):
                await self._listen(port)
            elif not self._listener:
                try:
                    await self._listen(self.logins.port)
                except RelaydError:
                    await self._listen(0)
        return f"http://{_LOOPBACK}:{self.logins.port}/login?code={self.logins.new_code()}"

    async def _reopen(self) -> None:
        try:
            async with self._opening:
                await self._listen(self.logins.port)
        except RelaydError as error:
            logger.warning("%s", error.cause)

    async def _listen(self, port: int) -> None:
        try:
            bound = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise RelaydError(
                f"The pages cannot listen on port {port}: {reason_for(error)}.",
                "Choose another with `relayd web --port N`.",
            ) from None
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.logins.keep_port(bound.getsockname()[1])
        if self._listener:
            self._listener.close()
        self._listener = await asyncio.start_server(self._accept, sock=bound)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._runtime.tasks.start(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._server is None:
            app = await asyncio.to_thread(import_module, "relayd_api.web.app")
            self._server = self._server or HttpServer(app.create_app(self._runtime, self.logins))
        await self._server.serve(reader, writer)
