"""This module is `relayd mcp`, a small pipe that copies lines between an agent and the daemon."""

import gc
import json
import os
import select
from contextlib import suppress
from typing import Any

from relayd.common.home import Home
from relayd.seats.namespaces import hold_namespace_lock
from relayd_auth.errors import TooLarge, Unreachable
from relayd_cli.ipc.mcp_connection import McpConnection, open_connection
from relayd_cli.ipc.start_hook import run_start_hook

_STDIN, _STDOUT = 0, 1
_MAX_LINE_BYTES = 64 * 2**20
_INTERNAL_ERROR = -32603
_OUTCOME_UNKNOWN = (
    "relayd's daemon stopped during this call, so its outcome is unknown. It was not repeated.\n"
    "Reading and waiting are safe to call again. A message may have been sent: repeat it only "
    "with the same `key`, or if a duplicate does no harm."
)


class _AgentLeft(Exception):
    pass


class _Pipe:
    def __init__(self, compact: bool) -> None:
        self._compact = compact
        self._link: McpConnection | None = None
        self._in_flight: dict[int | str, bytes | None] = {}  # an `initialize` keeps its line
        self._handshake: list[bytes] = []
        self._partial = bytearray()

    def step(self) -> None:
        watched = [_STDIN, self._link.fileno()] if self._link else [_STDIN]
        ready, _, _ = select.select(watched, [], [])
        # The daemon first, so that a call is never given to one that is known to be gone.
        if self._link and self._link.fileno() in ready:
            try:
                self._from_daemon(self._link)
            except OSError:
                self._lose_daemon()
        else:
            for line in self._read_lines():
                self._from_agent(line)

    def _read_lines(self) -> list[bytes]:
        if not (chunk := os.read(_STDIN, 65536)):
            raise _AgentLeft
        self._partial += chunk
        if len(self._partial) > _MAX_LINE_BYTES:
            raise TooLarge("An MCP request is over the limit of 64 MiB.", "Send a file's path.")
        if b"\n" not in chunk:
            return []
        *lines, self._partial = self._partial.split(b"\n")
        return [bytes(line) for line in lines if line.strip()]

    def _from_agent(self, line: bytes) -> None:
        message = _parse(line)
        method, request = message.get("method"), _id_in(message, "id")
        if method == "notifications/cancelled":
            if (cancelled := _id_in(message.get("params"), "requestId")) is not None:
                self._in_flight.pop(cancelled, None)
        elif method == "notifications/initialized" and self._handshake:
            self._handshake[1:] = [line]
        if method and request is not None:
            try:  # only a request starts the daemon, so that `relayd down` holds until then
                self._link = self._link or open_connection(self._handshake, self._compact)
            except Unreachable as error:
                _fail(request, f"{error.cause}\n{error.next_step}")
                return
            self._in_flight[request] = line if method == "initialize" else None
        if self._link:
            try:
                self._link.send("line", line)
            except OSError:
                self._lose_daemon()

    def _from_daemon(self, link: McpConnection) -> None:
        line = link.receive()
        _write(line)
        message = _parse(line)
        request = None if "method" in message else _id_in(message, "id")
        if request is not None and request in self._in_flight:  # or the agent has given it up
            initialize = self._in_flight.pop(request)
            if "result" in message:
                if initialize:
                    self._handshake = [initialize]
                link.send("written", request)

    def _lose_daemon(self) -> None:
        if self._link:
            self._link.close()
        for request in self._in_flight:
            _fail(request, _OUTCOME_UNKNOWN)
        self._link, self._in_flight = None, {}


def _parse(line: bytes) -> dict[str, Any]:
    """What is malformed is passed on, for the SDK to refuse."""
    try:
        message = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def _id_in(holder: object, field: str) -> int | str | None:
    found = holder.get(field) if isinstance(holder, dict) else None
    return found if isinstance(found, int | str) else None


def _fail(request: int | str, words: str) -> None:
    error = {"code": _INTERNAL_ERROR, "message": words}
    _write(json.dumps({"jsonrpc": "2.0", "id": request, "error": error}).encode() + b"\n")


def _write(content: bytes) -> None:
    """Unbuffered, so that returning means that it was written."""
    try:
        while content:
            content = content[os.write(_STDOUT, content) :]
    except OSError:
        raise _AgentLeft from None


def run_pipe(compact: bool) -> None:
    gc.enable()
    hold_namespace_lock(Home.from_environment())
    run_start_hook()
    pipe = _Pipe(compact)
    with suppress(_AgentLeft):
        while True:
            pipe.step()
