"""A person at a terminal, and agent definitions for them to launch."""

import json
import sys
from pathlib import Path

from relayd.terminals.tmux_server import tmux_argv
from tests.support.processes import eventually

_ECHO = """
import os, signal, sys
print(os.environ["RELAYD_SEAT"], "is", os.environ["ACCOUNT"], "[red]as typed[/]", flush=True)
for line in sys.stdin:
    if line.startswith("exit"):
        # Ending just after its terminal closes is what makes tmux 3.3a miss the end.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        os.closerange(0, 3)
        os._exit(int(line.split()[1]))
    print("heard", line.strip().upper(), flush=True)
"""


def define_agents(machine):
    """`home` and `work` run one program, each with an account of its own."""
    argv = json.dumps([sys.executable, "-c", _ECHO])
    Path(machine.home.config).write_text(
        "".join(
            f'[agent.{name}]\nargv = {argv}\nenv = {{ ACCOUNT = "account-{name}" }}\n'
            for name in ("home", "work")
        )
    )


def agents_tmux(machine, *arguments):
    return machine.spawn([*tmux_argv(machine.home), *arguments]).finish(b"").out.strip()


class Person:
    """A shell in a tmux pane, so every attach here is from inside another tmux."""

    def __init__(self, tmux, size=(80, 24), **how):
        self.tmux = tmux
        self.pane = tmux.open("PS1=ready> ", "bash", "--norc", size=size, **how)
        self.sees("ready>")

    def screen(self):
        return self.tmux.screen(self.pane)

    def sees(self, *texts, but_not=None):
        def is_so():
            screen = self.screen()
            return all(text in screen for text in texts) and not (but_not and but_not in screen)

        try:
            eventually(is_so, f"{texts} without {but_not!r}")
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.screen()}") from None

    def press(self, *keys):
        self.tmux.type(self.pane, "", *keys)

    def enter(self, line):
        self.tmux.type(self.pane, line, "Enter")

    def hang_up(self):
        self.tmux("kill-pane", "-t", self.pane)
