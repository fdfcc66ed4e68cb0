"""A client of Codex's shared daemon: JSON-RPC over WebSocket on a Unix socket."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

from relayd import __version__
from relayd_sync.sockets import connect_unix


class AppServerError(OSError):
    """It answered, but not as asked."""


class AppServer:
    def __init__(self, carrier: socket.socket) -> None:
        self._carrier, self._asked = carrier, 0
        self._websocket = WSConnection(ConnectionType.CLIENT)
        self._events = self._receive()
        self._send(events.Request(host="localhost", target="/"))
        next(self._events)
        self.ask("initialize", clientInfo={"name": "relayd", "version": __version__})
        self._send(events.TextMessage(json.dumps({"method": "initialized"})))

    def ask(self, method: str, **params: object) -> Any:
        self._asked += 1
        request = {"id": self._asked, "method": method, "params": params}
        self._send(events.TextMessage(json.dumps(request)))
        # Its own requests, such as for approval, are the person's to answer.
        while "method" in (answer := self._message()) or answer.get("id") != self._asked:
            pass
        if "error" in answer:
            raise AppServerError(answer["error"].get("message", "it refused"))
        return answer["result"]

    def _send(self, event: events.Event) -> None:
        self._carrier.sendall(self._websocket.send(event))

    def _message(self) -> Any:
        text = ""
        while True:
            if isinstance(event := next(self._events), events.TextMessage):
                text += event.data
                if event.message_finished:
                    return json.loads(text)

    def _receive(self) -> Iterator[events.Event]:
        while received := self._carrier.recv(2**16):
            self._websocket.receive_data(received)
            yield from self._websocket.events()
        raise AppServerError("it hung up")


def control_socket(codex_home: str) -> str:
    return os.path.join(codex_home, "app-server-control", "app-server-control.sock")


@contextmanager
def app_server(codex_home: str) -> Iterator[AppServer]:
    """Every failure is an OSError."""
    with connect_unix(control_socket(codex_home)) as carrier:
        carrier.settimeout(5)
        try:
            yield AppServer(carrier)
        except (ProtocolError, ValueError, KeyError) as error:
            raise AppServerError(f"its answer was not understood ({error!r})") from error
