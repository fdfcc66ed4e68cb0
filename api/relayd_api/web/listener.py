"""This module runs the pages' loopback listener, which opens when a person asks for a link."""

import asyncio
import socket
from importlib import import_module

from relayd.daemon.runtime import Runtime
from relayd.seats.caller import Caller, refuse_agents, require_person
from relayd_api.web.logins import BrowserLogins
from relayd_api.web.origin import parse_origin
from relayd_auth.errors import RelaydError
from relayd_sync.server.http_server import HttpServer, http_listener
from relayd_sync.server.listener import SocketListener
from relayd_sync.util.sockets import reason_for

_LOOPBACK = "127.0.0.1"
_PROXY_PORT = 7423  # below the range that outgoing connections take theirs from


class WebListener:
    def __init__(self, runtime: Runtime) -> None:
        self.logins = BrowserLogins(runtime.home)
        self._runtime = runtime
        self._listener: SocketListener | None = None
        self._server: HttpServer | None = None
        self._opening = asyncio.Lock()
        runtime.jobs.start("reopening the pages", self._reopen)

    async def link(self, caller: Caller, port: int | None = None, origin: str | None = None) -> str:
        """Return a login link: at `origin` if one is given, which is served from now on."""
        await self._runtime.store.read(lambda n: require_person(n, caller, "log in to the pages"))
        origin = origin and parse_origin(origin)
        async with self._opening:
            if port and not (self._listener and port == self.logins.port):
                await self._listen(port)
            elif not self._listener:
                try:
                    await self._listen(self.logins.port or (_PROXY_PORT if origin else 0))
                except RelaydError:
                    if self.logins.origin:  # the proxy counts on this port
                        raise
                    await self._listen(0)
            if origin:
                self.logins.save_origin(origin)
        base = origin or f"http://{_LOOPBACK}:{self.logins.port}"
        return f"{base}/login?code={self.logins.new_code(proxied=bool(origin))}"

    async def forget_origin(self, caller: Caller) -> str:
        """Return the origin that was served, if any."""
        await self._runtime.store.read(lambda n: refuse_agents(n, caller, "turn the origin off"))
        ended = self.logins.origin
        self.logins.save_origin("")
        return ended

    async def log_out(self, caller: Caller) -> int:
        """End every browser's session, and return how many there were."""
        await self._runtime.store.read(lambda n: refuse_agents(n, caller, "log the browsers out"))
        return self.logins.end_all()

    async def _reopen(self) -> None:
        async with self._opening:
            if not self._listener and (self.logins.count or self.logins.origin):
                await self._listen(self.logins.port)

    async def _listen(self, port: int) -> None:
        try:
            bound = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise RelaydError(
                f"The pages cannot listen on port {port}: {reason_for(error)}.",
                "Choose another with `relayd web --port N`.",
            ) from None
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.logins.save_port(bound.getsockname()[1])
        if self._listener:
            self._listener.close()
        self._listener = http_listener(bound, self._serve)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._server is None:
            app = await asyncio.to_thread(import_module, "relayd_api.web.app")
            self._server = self._server or HttpServer(app.create_app(self._runtime, self.logins))
        await self._server.serve_socket(reader, writer)
