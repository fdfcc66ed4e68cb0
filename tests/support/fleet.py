"""Real nodes, each with a scratch HOME and RELAYD_HOME and a clean environment."""

import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

from relayd.common.home import Home
from relayd.daemon.record import running_daemon
from relayd.mail.receipts import has_unconfirmed
from relayd.store.node import Node
from relayd.terminals.tmux_server import tmux_argv
from tests.support.processes import Running, eventually, free_address
from tests.support.quick import system_path

RELAYD = str(Path(sys.executable).parent / "relayd")


class Machine:
    def __init__(self, folder, name, command=(RELAYD,)):
        self.name = name
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.command = list(command)
        self.env = {
            "HOME": str(self.folder),
            "RELAYD_HOME": str(self.folder / ".relayd"),
            "PATH": f"{Path(command[-1]).parent}:{system_path()}",
            "LANG": "C.UTF-8",
        }
        self.stalls = self.folder / "stalls"  # programs and connections inside store jobs
        if "PYTEST_CURRENT_TEST" in os.environ and self.command == [RELAYD]:
            guard = Path(__file__).with_name("store_guard")
            self.env |= {"PYTHONPATH": str(guard), "RELAYD_TEST_STALLS": str(self.stalls)}
        self.address = None
        self._started = []

    @property
    def home(self):
        return Home(self.env["RELAYD_HOME"])

    @property
    def tunnel(self):
        """A --via command that reaches this node."""
        variables = [f"{name}={self.env[name]}" for name in ("HOME", "RELAYD_HOME")]
        return shlex.join(["/usr/bin/env", *variables, *self.command, "tunnel"])

    def spawn(self, argv, env=None, cwd=None, **streams):
        """Start any program as this machine's user. It is killed when the test ends."""
        running = Running(argv, self.env | (env or {}), cwd or self.folder, **streams)
        self._started.append(running)
        return running

    def start(self, *arguments, **how):
        return self.spawn([*self.command, *arguments], **how)

    def run(self, *arguments, code=0, stdin=b"", **how):
        """Run relayd, and require this exit code unless it is None."""
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        result = self.start(*arguments, **how).finish(stdin)
        assert code in (None, result.code), f"{arguments} exited {result.code}: {result.err}"
        assert "Traceback" not in result.err and "Internal error" not in result.err, result.err
        return result

    def json(self, *arguments, **how):
        return self.run(*arguments, "--json", **how).json()

    def as_person(self, *arguments, code=0, **how):
        """Run relayd with a terminal on stdin."""
        master, terminal = pty.openpty()
        # Opened late: the detaching shell would make it its own, and hang it up on leaving.
        redirect = ["/bin/sh", "-c", 'exec "$@" <"$0"', os.ttyname(terminal)]
        try:
            result = self.spawn([*redirect, *self.command, *arguments], **how).finish()
        finally:
            os.close(master)
            os.close(terminal)
        assert code in (None, result.code), f"{arguments} exited {result.code}: {result.err}"
        return result

    def open(self):
        """The node in this process, for `with`."""
        return closing(Node.open(self.home))

    def listen(self):
        self.address = self.address or free_address()
        self.run("up", "--listen", self.address)
        return self.address

    def join(self, inviter, team=None, carrier="tcp"):
        token = inviter.run("team", "invite", *([team] if team else [])).out.strip()
        if carrier == "tcp":
            self.run("team", "join", token, "--at", inviter.listen())
        else:
            inviter.run("up")
            self.run("team", "join", token, "--via", inviter.tunnel)

    def send(self, sender, to, body, *options):
        return self.json("send", to, body, "--as", sender, *options)["id"]

    def bodies(self, *options):
        return [message["body"] for message in self.json("history", "--limit", "0", *options)]

    def seats(self, *options):
        return {seat["name"]: seat for seat in self.json("seat", "list", *options)}

    def receipts(self, message):
        return {each["seat"]: each["state"] for each in self.json("receipts", message)}

    def kill_daemon(self):
        if daemon := running_daemon(self.home):
            with suppress(ProcessLookupError):
                os.kill(daemon.pid, signal.SIGKILL)
            eventually(lambda: running_daemon(self.home) != daemon, "the daemon to die")

    def close(self):
        for running in self._started:
            running.kill()
        self.kill_daemon()
        if shutil.which(
            "tmux", path=self.env["PATH"]
        ):  # the server that `spawn` starts for this home
            subprocess.run(
                [*tmux_argv(self.home), "kill-server"], env=self.env, capture_output=True
            )


class Fleet:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.machines = []

    def machine(self, name, *, init=True, **how):
        machine = Machine(self.folder / f"{name}-{len(self.machines)}", name, **how)
        self.machines.append(machine)
        if init:
            Node.open(machine.home, name).close()
        return machine

    def line(self, carrier="tcp", **seats):
        """The team `shop` on these nodes, each with its seat and dialling the one before it."""
        machines = [self.machine(name) for name in seats]
        machines[0].run("team", "create", "shop")
        for index, machine in enumerate(machines):
            if index:
                machine.join(machines[index - 1], carrier=carrier)
            if 0 < index < len(machines) - 1:
                machines[0].run("team", "admin", "add", machine.name)
                self.settle(machines[: index + 1])
            machine.run("seat", "add", seats[machine.name])
        self.settle(machines)
        return machines

    def settle(self, machines):
        """Wait until these nodes hold the same events of the teams that they all have."""

        def level():
            clocks = []
            for machine in machines:
                with machine.open() as node, node.db.snapshot():
                    teams = node.readers().keys() - node.removed_from()
                    if running_daemon(node.home) and any(has_unconfirmed(node, t) for t in teams):
                        return False
                    clocks.append({team: node.clock(team) for team in node.readers()})
            common = set.intersection(*map(set, clocks))
            return all(each[team] == clocks[0][team] for each in clocks for team in common)

        eventually(level, "the nodes to hold the same", timeout=60)

    def close(self):
        for machine in self.machines:
            machine.close()
        for machine in self.machines:
            assert not machine.stalls.exists(), machine.stalls.read_text()
