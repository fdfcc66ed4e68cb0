"""This module works out the environment that the machine's owner has now, for spawned agents."""

import os
import pwd
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relayd.common.home import Home
from relayd.daemon.pids import daemon_pid
from relayd.daemon.record import running_daemon
from relayd.harness_api.environment import neutral_environment
from relayd.system.process_tree import descendants, environment_of, process_at
from relayd.terminals.base import search_path

SHELL_TIMEOUT_S = 5
# These describe a terminal, so an agent gets them from its own pane.
PANE_VARIABLES = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")
_OF_ONE_SHELL = ("COLUMNS", "LINES", "OLDPWD", "PWD", "SHLVL", "_")
_SYSTEM_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
# Dotfiles start tmux unless they are in it. One that tries anyway finds no server at this path.
_AS_IN_TMUX = {"TMUX": f"{os.devnull}/none,0,0", "TERM": "screen-256color"}
_SAVE = (
    "import os, sys; "
    "open(sys.argv[1], 'wb').write(bytes(1).join(map(b'='.join, os.environb.items())))"
)


class OwnerEnvironment(NamedTuple):
    variables: dict[str, str]
    warning: str  # why some of the dotfiles' exports may be missing


def owner_environment(home: Home, typed_in: Mapping[str, str] = {}) -> OwnerEnvironment:
    """The daemon's variables, then the dotfiles', then those of the shell that a spawn is typed in.

    That shell adds nothing to PATH, so that every sender finds the same programs.
    """
    base = neutral_environment(_daemon_environment(home))
    shell = base.get("SHELL") or _login_shell()
    exported, warning = _read_shell(shell, base)
    # SSH_CLIENT tells whether the tmux server can reach a Mac's Keychain.
    typed = {name: value for name, value in typed_in.items() if name != "SSH_CLIENT"}
    merged = neutral_environment((exported or base) | typed)
    merged["PATH"] = _join_paths(exported.get("PATH", ""), search_path(base))
    dropped = (*PANE_VARIABLES, *_OF_ONE_SHELL)
    return OwnerEnvironment({k: v for k, v in merged.items() if k not in dropped}, warning)


def _daemon_environment(home: Home) -> Mapping[str, str]:
    """With no daemon it is ours, since a spawn from here would start one."""
    daemon = running_daemon(home)
    pid = daemon and daemon_pid(home, daemon.pid)
    process = process_at(pid) if pid and pid != os.getpid() else None
    return (process and environment_of(process)) or os.environ


def _login_shell() -> str:
    with suppress(KeyError):  # a container may run as a user that has no entry
        return pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh"
    return "/bin/sh"


def _read_shell(shell: str, base: dict[str, str]) -> tuple[dict[str, str], str]:
    """The variables come back in a file, since dotfiles may print anything."""
    with tempfile.TemporaryDirectory(prefix="relayd-") as folder:
        saved = Path(folder, "environment")
        save = shlex.join([sys.executable, "-I", "-S", "-c", _SAVE, str(saved)])
        # As a login shell, bash skips .bashrc, which is where installers add their folders.
        again = f"; exec {shlex.join([shell, '-i', '-c', save])}" * shell.endswith("bash")
        so_far = _run([shell, "-l", "-i", "-c", save + again], base)
        if so_far is None and saved.exists():
            return _parse(saved), ""
        if not (so_far or saved.exists()):
            so_far = _run([shell, "-l", "-c", save], base)
        warning = (
            f"the dotfiles of {shell} did not run to their end in {SHELL_TIMEOUT_S} s, "
            "so some of their exports may be missing"
        )
        return so_far or (_parse(saved) if saved.exists() else {}), warning


def _run(argv: list[str], base: dict[str, str]) -> dict[str, str] | None:
    """If the shell hangs, end it, and return the variables of the program that it waited for."""
    nothing = subprocess.DEVNULL
    try:
        shell = subprocess.Popen(
            argv,
            env=base | _AS_IN_TMUX,
            cwd=base["HOME"] if os.path.isdir(base.get("HOME", "")) else "/",
            stdin=nothing,
            stdout=nothing,
            stderr=nothing,
            start_new_session=True,
        )
    except OSError:
        return None
    with suppress(subprocess.TimeoutExpired):
        shell.wait(SHELL_TIMEOUT_S)
        return None
    process = process_at(shell.pid)
    below = [each.process for each in descendants(process)] if process else []
    so_far = environment_of(below[-1]) if below else {}
    for each in below:
        each.send_signal(signal.SIGKILL)
    shell.kill()
    shell.wait()
    return so_far


def _parse(saved: Path) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in os.fsdecode(saved.read_bytes()).split("\0"))
    return {name: value for name, _, value in pairs if name}


def _join_paths(shells: str, daemons: str) -> str:
    """/etc/profile may reset PATH, so the daemon's own folders go back ahead of the system's."""
    first, second = (path.split(os.pathsep) for path in (shells, daemons))
    at = next((i for i, folder in enumerate(first) if folder in _SYSTEM_FOLDERS), len(first))
    end = next((i for i, folder in enumerate(second) if folder in _SYSTEM_FOLDERS), len(second))
    folders = [*first[:at], *second[:end], *first[at:], *second]
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))
