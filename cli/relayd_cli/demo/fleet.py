"""This module runs real nodes in a temporary folder, which end with the block that made them."""

import os
import shlex
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from relayd.access.invitations import invite
from relayd.common.home import Home
from relayd.daemon.process import relayd_command
from relayd.daemon.record import running_daemon
from relayd.harness_api.environment import conversation_variables
from relayd.links import connect
from relayd.seats.caller import SCRIPT
from relayd.store.node import Node
from relayd.system.clock import wait_until
from relayd.teams.directory import team_by_id
from relayd_auth.errors import RelaydError
from relayd_sync.transport.dials import Dial

T = TypeVar("T")
ChildProcess = subprocess.Popen[bytes]

_TIMEOUT_S = 60.0


class TemporaryFleet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.interrupted = False
        self._processes: list[ChildProcess] = []

    def add(self, name: str, *, listens: bool = False) -> "DemoMachine":
        machine = DemoMachine(self, name, _free_address() if listens else None)
        machine.run("init", "--name", name)
        return machine

    def start(self, *machines: "DemoMachine") -> None:
        for machine in machines:
            machine.launch()
        self.wait(lambda: all(machine.is_serving() for machine in machines), "the daemons to start")

    def wait(self, condition: Callable[[], bool], what: str) -> None:
        met = wait_until(lambda: self.interrupted or condition(), _TIMEOUT_S)
        if self.interrupted:
            raise KeyboardInterrupt
        if not met:
            raise RelaydError(f"Waited {_TIMEOUT_S:g} s without success for {what}.")

    def environment(self) -> dict[str, str]:
        """Nothing of the node, terminal or conversation that the demo was started from."""
        theirs = ("RELAYD_", "TMUX", *conversation_variables().values())
        kept = {k: v for k, v in os.environ.items() if not k.startswith(theirs)}
        return kept | {"HOME": str(self.folder), "XDG_CONFIG_HOME": str(self.folder)}

    def spawn(
        self, home: Home, arguments: list[str], out: IO[bytes], err: IO[bytes]
    ) -> ChildProcess:
        process = subprocess.Popen(
            relayd_command(*arguments),
            env=self.environment() | {"RELAYD_HOME": home.path},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        self._processes.append(process)
        return process

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()


class DemoMachine:
    def __init__(self, fleet: TemporaryFleet, name: str, address: str | None) -> None:
        self.name = name
        self.address = address
        self.home = Home(fleet.folder / name)
        self._fleet = fleet
        self._daemon: ChildProcess | None = None
        self._daemon_output = fleet.folder / f"{name}.out"

    def run(self, *arguments: str) -> str:
        """Run relayd here, require success, and return what it printed."""
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = self._fleet.spawn(self.home, list(arguments), out, err)
            what = f"`relayd {shlex.join(arguments)}` on {self.name}"
            self._fleet.wait(lambda: process.poll() is not None, what)
            out.seek(0)
            err.seek(0)
            if process.returncode:
                raise RelaydError(f"{what} failed.", err.read().decode(errors="replace"))
            return out.read().decode(errors="replace")

    def run_json(self, kind: type[T], *arguments: str) -> T:
        return msgspec.json.decode(self.run(*arguments, "--json"), type=kind)

    def join(self, inviter: "DemoMachine") -> None:
        """The commands would refuse this when an agent runs the demo, though its nodes are toys."""
        with closing(Node.open(inviter.home)) as node:
            invitation = invite(node, SCRIPT, _TIMEOUT_S)
        with closing(Node.open(self.home)) as node:
            joined = connect.join(
                node, SCRIPT, invitation, Dial(invitation.inviter, at=inviter.address)
            )
            self._fleet.wait(lambda: _is_member(node, joined.id), f"{self.name} to join")

    def launch(self) -> None:
        """The daemon is our own child, so that it can be ended at any moment of its start."""
        arguments = ["daemon", *(["--listen", self.address] if self.address else [])]
        with self._daemon_output.open("wb") as output:
            self._daemon = self._fleet.spawn(self.home, arguments, output, output)

    def is_serving(self) -> bool:
        if self._daemon and self._daemon.poll() is not None:
            raise RelaydError(f"The daemon of {self.name} ended.", self._daemon_output.read_text())
        return running_daemon(self.home) is not None


@contextmanager
def temporary_fleet() -> Iterator[TemporaryFleet]:
    """A signal is raised only at the next wait, so it never cuts a start or the cleanup short."""
    with ExitStack() as handlers, tempfile.TemporaryDirectory(prefix="relayd-demo-") as folder:
        fleet = TemporaryFleet(Path(folder))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            before = signal.signal(number, lambda *_: setattr(fleet, "interrupted", True))
            handlers.callback(signal.signal, number, before)
        try:
            yield fleet
        finally:
            fleet.close()


def _is_member(node: Node, team: bytes) -> bool:
    return node.me in team_by_id(node, team).members


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"
