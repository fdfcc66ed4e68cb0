"""Starting, replacing and stopping the daemon from another process."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import relayd
from relayd.daemon.record import Options, Record, running_daemon
from relayd.home import Home
from relayd.locks import is_locked, locked
from relayd.node import Node
from relayd_auth.errors import BadInput, RelaydError
from relayd_sync.sockets import parse_address

OFF = "off"
_POLITE_S = 5.0
_STARTING_S = 30.0
# These describe whoever started the daemon, and would mislead whatever it runs.
_CALLERS_OWN = ("RELAYD_SEAT", "RELAYD_TEAM", "TMUX", "TMUX_PANE")


def chosen_options(node: Node, listen: str | None, http: str | None) -> Options:
    """The remembered options, with these changes."""
    remembered = node.setting("daemon", Options, Options())
    listen = remembered.listen if listen is None else None if listen == OFF else listen
    http = remembered.http if http is None else None if http == OFF else http
    if listen is not None:
        parse_address(listen)
    if http is not None and not _is_loopback(parse_address(http)[0]):
        raise BadInput(
            f"--http serves only on loopback, and {http} is not.",
            "Use 127.0.0.1:PORT, and reach it from elsewhere with `ssh -L`.",
        )
    return Options(listen, http)


def _is_loopback(host: str) -> bool:
    import ipaddress

    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def start(node: Node, listen: str | None = None, http: str | None = None) -> tuple[Record, bool]:
    """Return the serving daemon, and whether it had to be started."""
    home, options = node.home, chosen_options(node, listen, http)
    with locked(home / "up.lock"):
        running = _settled_daemon(home)
        if running and (running.version, running.options) == (relayd.__version__, options):
            return running, False
        stop(home)
        try:
            return _launch(home, options), True
        except RelaydError:
            if running and running.options != options:
                _launch(home, running.options)  # a mistyped port must not leave the node down
            raise


def stop(home: Home) -> bool:
    """Return whether a daemon was running."""
    running = _settled_daemon(home)
    if running is None:
        return False
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(running.pid, signal_number)
        if _wait_until(lambda: running_daemon(home) != running, _POLITE_S):
            _wait_until(lambda: not is_locked(home.daemon_lock), 1)
            return True
    raise RelaydError(
        f"The daemon, process {running.pid}, does not end.", "Look at it with `ps`, and retry."
    )


def own_command(*arguments: str) -> list[str]:
    """This very installation of relayd. -P keeps the current folder's modules out of it."""
    return [sys.executable, "-P", "-m", "relayd_cli", *arguments]


def _settled_daemon(home: Home) -> Record | None:
    _wait_until(lambda: bool(running_daemon(home)) or not is_locked(home.daemon_lock), _STARTING_S)
    return running_daemon(home)


def _launch(home: Home, options: Options) -> Record:
    environment = {name: value for name, value in os.environ.items() if name not in _CALLERS_OWN}
    flags = ["--detached", "--listen", options.listen or OFF, "--http", options.http or OFF]
    child = subprocess.Popen(
        own_command("daemon", *flags),
        env=environment | {"RELAYD_HOME": home.path},
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert child.stderr
    with child.stderr:
        said = child.stderr.read().decode(errors="replace")  # it closes stderr once it serves
    if running := _settled_daemon(home):
        return running
    child.wait()
    raise RelaydError(
        f"The daemon did not start: {said.strip().removeprefix('relayd: ') or 'it was killed'}"
    )


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
