"""The soak's operations: clients of each door of one daemon, some of which vanish midway.

They speak the daemon's protocols from this process, since starting Python for each would take
hours. Each checks its answer, so a daemon that only refuses does not pass.
"""

import http.client
import itertools
import json
import os
import shlex
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

import relayd
from bench.timing import until
from relayd.common.command_protocol import pack, read_frame
from relayd_api.client import Client, SigningKey
from relayd_sync.links.report import read_report
from relayd_sync.transport.dials import Dial, forget_dial, save_dial, saved_dials
from relayd_sync.util.sockets import connect_unix, parse_address
from tests.support.control import Site
from tests.support.processes import free_address
from tests.support.puppet import Puppet

TEAM = "/v1/teams/shop"
PAGES = ("/", "/mail", "/tasks", "/rooms", "/audit", "/approvals", "/search?q=tests")
_PATIENCE_S = 120
_AGENT = '[agent.sleeper]\nargv = ["sleep", "600"]\n'
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "soak", "version": "1"},
}


def request(method, path, body=b"", headers=""):
    head = f"{method} {path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {len(body)}\r\n"
    return f"{head}{headers}\r\n".encode() + body


class Mcp:
    """A session as `relayd mcp` carries it."""

    def __init__(self, connection, file):
        self._connection, self._file, self._ids = connection, file, itertools.count()
        assert read_frame(file.read) is True
        self.ask("initialize", _HELLO)
        self._write({"method": "notifications/initialized"})

    def _write(self, message):
        line = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._connection.sendall(pack(("line", line)))

    def begin(self, method, params):
        self._write({"id": (number := next(self._ids)), "method": method, "params": params})
        return number

    def ask(self, method, params):
        number = self.begin(method, params)
        while (answer := json.loads(read_frame(self._file.read))).get("id") != number:
            pass
        self._connection.sendall(pack(("written", number)))
        assert not answer["result"].get("isError"), answer

    def call(self, tool, **arguments):
        self.ask("tools/call", {"name": tool, "arguments": arguments})


class Clients:
    """A hub with every door open, a node that dials it, and a node that it dials."""

    def __init__(self, fleet, command):
        self.machines = [fleet.machine(name, command=command) for name in ("hub", "near", "far")]
        hub, near, far = self.hub, self.near, self.far = self.machines
        (project := hub.folder / "shop").mkdir()
        Path(hub.home.config).write_text(_AGENT)
        hub.run("team", "create", "shop", "--project", project)
        hub.address, self._http = free_address(), free_address()
        hub.run("up", "--listen", hub.address, "--http", self._http)
        near.join(hub)
        far.join(hub)
        self._dials = {near: self._take_dial(near), hub: self._dial_through_a_tunnel()}
        self._take_dial(far)
        for machine, dial in self._dials.items():
            self._dial(machine, dial)
        self.owner = Client(hub.home)
        for seat in ("alice", "bob", "idle"):
            self.owner.team("shop").add_seat(seat)
        near.run("seat", "add", "remote")
        fleet.settle(self.machines)
        key = hub.run("key", "new", "bot.key").out.strip()
        hub.run("key", "grant", key, "--seat", "alice")
        self._key = SigningKey.load(str(hub.folder / "bot.key"))
        self._signed = Client(url=f"http://{self._http}", key=self._key)
        self._remote = Client(near.home)
        self._agent = Puppet(hub, cwd=project)
        self._agent.run("seat", "claim", "agent")
        Site(hub).rule("allow", "*")
        link = httpx.URL(hub.as_person("web", "--print-url").out.strip())
        self._pages = f"{link.host}:{link.port}"
        self._browser = httpx.Client(
            base_url=f"http://{self._pages}",
            headers={"origin": f"http://{self._pages}"},
            timeout=_PATIENCE_S,
            trust_env=False,
        )
        self._browser.get(link).raise_for_status()
        self._cookie = "".join(f"cookie: {k}={v}\r\n" for k, v in self._browser.cookies.items())
        self._session = Mcp(*self._command("mcp", {}))
        self._in_session, self._spawning, self._flapping = (threading.Lock() for _ in range(3))

    def _take_dial(self, machine):
        with machine.open() as node:
            (dial,) = saved_dials(node)
            forget_dial(node, dial.peer)
        return dial

    def _dial_through_a_tunnel(self):
        with self.far.open() as node:
            return Dial(node.me, via=tuple(shlex.split(self.far.tunnel)))

    def _dial(self, machine, dial):
        with machine.open() as node:
            save_dial(node, dial)
        until(lambda: self._is_up(machine, dial), 0.05, _PATIENCE_S)

    def _is_up(self, machine, dial):
        links = read_report(machine.home.link_report).links
        return any(link.peer == dial.peer and link.state == "up" for link in links)

    def _connect(self, address=None):
        if address:
            return socket.create_connection(parse_address(address), _PATIENCE_S)
        connection = connect_unix(self.hub.home.api_socket)
        connection.settimeout(_PATIENCE_S)
        return connection

    def _command(self, name, asked, *, as_agent=True):
        caller = {"pid": self._agent.pid, "conversations": {"claude": self._agent.session}}
        connection = connect_unix(self.hub.home.command_socket)
        connection.settimeout(_PATIENCE_S)
        connection.sendall(pack((relayd.__version__, name, caller if as_agent else {}, asked)))
        return connection, connection.makefile("rb")

    @contextmanager
    def _commanding(self, name, asked, **how):
        connection, file = self._command(name, asked, **how)
        with connection, file:
            yield connection, file

    def _once(self, sent, address=None):
        """Leave as curl does, without saying that the connection will close."""
        with self._connect(address) as connection:
            connection.sendall(sent)
            response = http.client.HTTPResponse(connection)
            with response:
                response.begin()
                body = response.read()
            assert 200 <= response.status < 300, body

    def http_kept_alive(self, pick):
        client = pick.choice([self.owner, self.owner, self._signed])
        alice, bob = client.team("shop", "alice"), self.owner.team("shop", "bob")
        pick.choice(
            [
                lambda: alice.send(pick.choice(["bob", "remote", "agent"]), "Run the tests"),
                lambda: alice.history(5),
                alice.unread,
                bob.fetch,
                self._remote.team("shop", "remote").fetch,
            ]
        )()

    def http_once(self, pick):
        letter = b'{"from": "alice", "to": ["bob"], "body": "Please run the tests"}'
        closing = pick.choice(["", "connection: close\r\n"])
        asked = [("POST", f"{TEAM}/messages", letter), ("GET", f"{TEAM}/inbox?seat=bob", b"")]
        self._once(request(*pick.choice(asked), closing))

    def metrics(self, pick):
        self._once(request("GET", pick.choice(["/metrics", "/v1/status"])))

    def new_client(self, pick):
        with Client(self.hub.home) as client:
            client.team("shop").seats()

    def sync(self, pick):
        with self._flapping:
            self._once(request("POST", "/v1/sync", b'{"timeout": 100}'))

    def mcp_call(self, pick):
        tool = pick.choice(["send", "inbox", "inbox", "whoami"])
        with self._in_session:
            self._session.call(tool, **({"to": "bob", "body": "Done"} if tool == "send" else {}))

    def mcp_session(self, pick):
        with self._commanding("mcp", {}) as streams:
            session = Mcp(*streams)
            session.call("whoami")
            if pick.random() < 0.5:
                session.begin("tools/call", {"name": "wait", "arguments": {"timeout": 600}})

    def hook(self, pick):
        event = pick.choice(["UserPromptSubmit", "PostToolUse", "PostToolUse", "Stop"])
        given = json.dumps({"session_id": self._agent.session, "prompt": "Go on"}).encode()
        asked = {"harness": "claude", "event": event, "input": given}
        with self._commanding("hook", asked) as (_, file):
            assert pick.random() < 0.1 or read_frame(file.read) is not None

    def send_command(self, pick):
        asked = {"as_json": False, "team": "shop"}
        asked |= {"seat": "alice", "to": "bob", "body": "Hello", "attempt": os.urandom(8).hex()}
        with self._commanding("send", asked, as_agent=False) as (_, file):
            assert read_frame(file.read)[0].startswith("Stored")

    def page(self, pick):
        if pick.random() < 0.2:
            self._browser.post("/mail/shop", data={"to": "bob", "body": "Hi"}).raise_for_status()
        else:
            path = pick.choice([*PAGES, "/static/app.css"])
            self._once(request("GET", path, headers=self._cookie), address=self._pages)

    def abandoned_stream(self, pick):
        address, path, first = pick.choice(
            [
                (None, f"{TEAM}/events", b"ready"),
                (self._pages, f"/live{pick.choice(PAGES)}", b"data"),
            ]
        )
        with self._connect(address) as connection, connection.makefile("rb") as lines:
            connection.sendall(request("GET", path, headers=self._cookie))
            assert any(first in line for line in lines)

    def abandoned_request(self, pick):
        """It stops at any byte, and closes, half-closes or resets."""
        address = pick.choice([None, None, self._http, self._pages, self.hub.address])
        asked = [
            request("POST", f"{TEAM}/messages", b" " * 200),
            request("GET", f"{TEAM}/inbox/wait?seat=idle&timeout=3600"),
            request("GET", f"{TEAM}/messages?limit=20"),
        ]
        sent = pick.choice(asked)
        with self._connect(address) as connection:
            connection.sendall(sent[: pick.choice([None, pick.randrange(len(sent))])])
            if pick.random() < 0.3:
                with suppress(OSError):  # the daemon may have closed first
                    connection.shutdown(socket.SHUT_WR)
            elif pick.random() < 0.5:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def abandoned_command(self, pick):
        if pick.random() < 0.5:
            with self._commanding("approvals", {"watch": True}) as (_, file):
                assert isinstance(read_frame(file.read), list)
        else:
            with connect_unix(self.hub.home.command_socket) as connection:
                connection.sendall(pack("cut short")[: pick.randrange(8)])

    def killed_waiter(self, pick):
        """It leaves its named pipe behind, for the next commit to remove."""

        def pipes():  # A hidden one is not open yet, and would be removed only after an hour.
            return {name for name in os.listdir(self.hub.home.bells) if not name.startswith(".")}

        before = pipes()
        waiter = self.hub.start("wait", "--as", "idle", "--timeout", "600")
        until(lambda: pipes() - before, 0.05, _PATIENCE_S)
        waiter.kill()
        waiter.finish()

    def spawn_and_stop(self, pick):
        alice = self.owner.team("shop", "alice")
        with self._spawning:
            assert alice.spawn("sleeper", "spawned").outcome == "spawned"
            alice.peek("spawned")
            assert alice.stop("spawned").outcome == "stopped"

    def flap(self, pick):
        machine, dial = pick.choice(list(self._dials.items()))
        with self._flapping:
            self._take_dial(machine)
            until(lambda: not self._is_up(machine, dial), 0.05, _PATIENCE_S)
            self._dial(machine, dial)
