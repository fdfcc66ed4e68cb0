"""A private tmux server for a Machine, and fake agents in its panes."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import psutil

from relayd.seats.bindings import Binding
from relayd.system.process_tree import require_process
from relayd.terminals import find_pane
from tests.support.processes import eventually, program

FAKE_AGENT = Path(__file__).with_name("fake_agent.py")


class Tmux:
    """Use it in `with`, or call `close`. Calling it runs a tmux command."""

    def __init__(self, machine):
        self.machine = machine
        self._folder = tempfile.mkdtemp(prefix="tmux")  # a socket's path must be short
        self.socket = f"{self._folder}/socket"
        self._argv = [program("tmux"), "-u", "-f", "/dev/null", "-S", self.socket]

    def __call__(self, *arguments, check=True):
        result = self.machine.spawn([*self._argv, *map(str, arguments)]).finish(b"")
        assert not (check and result.code), f"tmux {arguments}: {result.err}"
        return result.out.rstrip("\n")

    def open(self, *argv, env=None, cwd=None, size=(110, 32)):
        """Run this, or a shell, in a new session. Return its pane's id."""
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        where = ("-x", size[0], "-y", size[1], "-c", cwd or self.machine.folder)
        command = ("env", *variables, *(argv or ("bash", "--norc")))
        return self("new-session", "-d", "-P", "-F", "#{pane_id}", *where, *command)

    def show(self, pane, variable):
        return self("display-message", "-p", "-t", pane, f"#{{{variable}}}")

    def screen(self, pane):
        return self("capture-pane", "-p", "-t", pane)

    def wait_for(self, pane, text):
        eventually(lambda: text in self.screen(pane), f"{text!r} in pane {pane}")

    def type(self, pane, text, *keys):
        """As a person would: the text, then these named keys."""
        if text:
            self("send-keys", "-t", pane, "-l", text)
        if keys:
            self("send-keys", "-t", pane, *keys)

    def agent(self, name="claude", *, in_shell=False, env=None, cwd=None, **switches):
        """A fake agent whose program is called `name`. fake_agent.py lists the switches."""
        return FakeAgent(self, name, in_shell, env, cwd, switches)

    def kill(self):
        """End the server. The next `open` starts another, whose pane ids begin again."""
        if pid := self("display-message", "-p", "#{pid}", check=False):
            server = require_process(int(pid)).process
            self("kill-server", check=False)
            eventually(lambda: server.liveness() == "dead", "tmux to end")

    def close(self):
        self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class FakeAgent:
    def __init__(self, tmux, name, in_shell, env, cwd, switches):
        self.tmux = tmux
        self.folder = Path(tempfile.mkdtemp(prefix="agent", dir=tmux.machine.folder))
        self._switches = switches
        self._write()
        argv = [sys.executable, shutil.copy(FAKE_AGENT, self.folder / name), str(self.folder)]
        self.pane = tmux.open(*([] if in_shell else argv), env=env, cwd=cwd)
        if in_shell:
            tmux.type(self.pane, " ".join(map(str, argv)), "Enter")
        self._await_drawing()
        self.pid = int((self.folder / "pid").read_text())

    def set(self, **switches):
        """Change switches, and wait until the screen shows it."""
        self._switches |= switches
        self._write()
        self._await_drawing()

    @property
    def received(self):
        """Every byte that it has read from its terminal."""
        return (self.folder / "received").read_bytes()

    @property
    def submitted(self):
        return [json.loads(line) for line in (self.folder / "submitted").read_text().splitlines()]

    def binding(self, **fields):
        """One that is in no store, for calling a route or a terminal directly."""
        process = require_process(self.pid).process
        pane = find_pane(self.tmux.machine.home, process)
        usual = {"team": b"team", "seat": "alice", "harness": "claude", "pane": pane}
        return Binding(process=process, **usual | fields)

    def kill(self):
        process = require_process(self.pid).process
        psutil.Process(self.pid).kill()
        eventually(lambda: process.liveness() == "dead", "the agent to end")

    def _write(self):
        self._switches["version"] = self._switches.get("version", 0) + 1
        (self.folder / "switches.new").write_text(json.dumps(self._switches))
        os.replace(self.folder / "switches.new", self.folder / "switches")

    def _await_drawing(self):
        title = f"fake {self._switches['version']}"
        eventually(lambda: self.tmux.show(self.pane, "pane_title") == title, "the agent to draw")
