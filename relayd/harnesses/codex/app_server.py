"""This module calls Codex's shared daemon, by JSON-RPC over WebSocket on a Unix socket."""

import json
import os
import selectors
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wsproto import ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.utilities import ProtocolError

from relayd import __version__
from relayd.harnesses.codex import DAEMON
from relayd.system.process_tree import Process, environment_of
from relayd_sync.util.sockets import connect_unix

UNEXPECTED = (ProtocolError, ValueError, KeyError)  # An answer of another shape raises these.


class AppServerError(OSError):
    """The server answered, but not as asked."""


class AppServer:
    def __init__(self, carrier: socket.socket) -> None:
        self._socket, self._last_id = carrier, 0
        self._websocket = WSConnection(ConnectionType.CLIENT)
        self._text = ""  # of a message that has not all come
        self._answers: dict[int, Any] = {}
        self._unread: list[Any] = []
        self._send(events.Request(host="localhost", target="/"))
        while self._websocket.state is ConnectionState.CONNECTING:
            self._receive()
        self.request("initialize", clientInfo={"name": "relayd", "version": __version__})
        self._send(events.TextMessage(json.dumps({"method": "initialized"})))

    def request(self, method: str, **params: object) -> Any:
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": params}
        self._send(events.TextMessage(json.dumps(request)))
        while (answer := self._answers.pop(self._last_id, None)) is None:
            self._receive()
        if "error" in answer:
            raise AppServerError(answer["error"].get("message", "it refused"))
        return answer["result"]

    def unread(self) -> list[Any]:
        """Return its own requests and notifications since the last call, and wait for none."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            while selector.select(0):
                self._receive()
        messages, self._unread = self._unread, []
        return messages

    def reply(self, id: object, result: object) -> None:
        self._send(events.TextMessage(json.dumps({"id": id, "result": result})))

    def close(self) -> None:
        self._socket.close()

    def _send(self, event: events.Event) -> None:
        self._socket.sendall(self._websocket.send(event))

    def _receive(self) -> None:
        if not (received := self._socket.recv(2**16)):
            raise AppServerError("it hung up")
        self._websocket.receive_data(received)
        for event in self._websocket.events():
            if isinstance(event, events.Ping):
                self._send(event.response())
            elif isinstance(event, events.TextMessage):
                self._text += event.data
                if event.message_finished:
                    message, self._text = json.loads(self._text), ""
                    if "method" in message:
                        self._unread.append(message)
                    else:
                        self._answers[message.get("id")] = message


def codex_home(process: Process) -> str:
    return DAEMON.home(environment_of(process))


def control_socket(codex_home: str) -> str:
    return os.path.join(codex_home, "app-server-control", "app-server-control.sock")


@contextmanager
def app_server(codex_home: str) -> Iterator[AppServer]:
    """Every failure is an OSError."""
    with connect_unix(control_socket(codex_home)) as carrier:
        carrier.settimeout(5)
        try:
            yield AppServer(carrier)
        except UNEXPECTED as error:
            raise AppServerError(f"its answer was not understood ({error!r})") from error
