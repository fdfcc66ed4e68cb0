"""This module runs the demo's own tmux server, whose panes stand for terminals on its machines."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from relayd.daemon.process import relayd_command
from relayd.harness_api.processes import own_descendants
from relayd.system.clock import wait_until
from relayd.system.process_tree import require_process
from relayd_auth.errors import RelaydError
from relayd_cli.demo.fleet import DemoMachine, TemporaryFleet

_RECORDED = '"$@" >"$0.out" 2>&1; echo $? >"$0.part"; mv "$0.part" "$0"'


def _tmux(fleet: TemporaryFleet, argv: list[str], *arguments: str) -> str:
    done = subprocess.run(
        [*argv, *arguments],
        env=fleet.environment(),
        cwd=fleet.folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        start_new_session=True,
    )
    if done.returncode:
        raise RelaydError(f"tmux {arguments[0]} failed.", done.stderr)
    return done.stdout.strip()


def end_tmux(fleet: TemporaryFleet, argv: list[str]) -> None:
    """End one of the demo's servers, and all that runs in it."""
    with suppress(RelaydError):  # there may be no server
        pid, socket = _tmux(fleet, argv, "display", "-p", "#{pid} #{socket_path}").split(" ", 1)
        server = require_process(int(pid)).process
        started = [server, *(each.process for each in own_descendants(server))]
        for process in started:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(process.pid).kill()
        wait_until(lambda: all(each.liveness() == "dead" for each in started), 5)
        Path(socket).unlink(missing_ok=True)


class DemoTerminal:
    def __init__(self, fleet: TemporaryFleet, folder: Path) -> None:
        self._fleet, self._folder = fleet, folder
        self._argv = ["tmux", "-u", "-f", "/dev/null", "-S", str(folder / "socket")]

    def tmux(self, *arguments: str) -> str:
        return _tmux(self._fleet, self._argv, *arguments)

    def open(self, machine: DemoMachine, *arguments: str, under: tuple[str, ...] = ()) -> str:
        """Start relayd in a new pane, and return the pane's id."""
        command = ("env", f"RELAYD_HOME={machine.home.path}", *under, *relayd_command(*arguments))
        return self.tmux("new-session", "-d", "-PF", "#{pane_id}", *command)

    def run(self, machine: DemoMachine, *arguments: str) -> str:
        """As `Machine.run`, but at a terminal."""
        code, what = Path(tempfile.mkdtemp(dir=self._folder), "code"), f"`relayd {arguments[0]}`"
        self.open(machine, *arguments, under=("sh", "-c", _RECORDED, str(code)))
        self._fleet.wait(code.exists, what)
        printed = code.with_suffix(".out").read_text(errors="replace")
        if int(code.read_text()):
            raise RelaydError(f"{what} on {machine.name} failed.", printed)
        return printed

    def close(self) -> None:
        end_tmux(self._fleet, self._argv)


@contextmanager
def demo_terminal(fleet: TemporaryFleet) -> Iterator[DemoTerminal]:
    # Not under TMPDIR, which may be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="relayd-demo-", dir="/tmp") as folder:
        terminal = DemoTerminal(fleet, Path(folder))
        try:
            yield terminal
        finally:
            terminal.close()
