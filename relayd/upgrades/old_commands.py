"""This module makes an earlier installation's `relayd` command run the new build.

Running agents remember their hooks, and links and dedicated keys name the command by its path.
"""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from relayd.common.home import Home
from relayd.daemon.record import running_daemon
from relayd.system.builds import builds_folder
from relayd.system.process_tree import process_chain
from relayd_auth.files import write_atomically

_KEPT_AS = ".before-upgrade"


def named_commands(command_line: str) -> list[str]:
    """The real path of each `relayd` in a shell's command line."""
    words = (os.path.expanduser(os.path.expandvars(word)) for word in shlex.split(command_line))
    found = (shutil.which(word) for word in words if os.path.basename(word) == "relayd")
    return [os.path.realpath(path) for path in found if path]


def find_old_commands(home: Home, command_line: str) -> list[str]:
    """Those that the link names, and the one of the running daemon, which hooks name."""
    found = named_commands(command_line)
    if daemon := running_daemon(home):
        for process in process_chain(daemon.pid)[:1]:
            beside = (
                os.path.join(os.path.dirname(python), "relayd") for python in process.argv[:1]
            )
            found += [os.path.realpath(path) for path in beside if os.path.isabs(path)]
    return [path for path in dict.fromkeys(found) if _is_entry_point(path) and not leads_here(path)]


def leads_here(path: str) -> bool:
    """Return whether this command runs the current build."""
    return Path(path).resolve().is_relative_to(builds_folder().resolve()) or _is_redirected(path)


def redirect(path: str, command: str) -> None:
    """Other accounts still get the old one, and so does this one if the new build is removed."""
    kept, new = f"{path}{_KEPT_AS}", shlex.quote(command)
    script = (
        "#!/bin/sh\n# Written by `relayd peer upgrade`.\n"
        f'{_is_this_account()} && [ -x {new} ] && exec {new} "$@"\n'
        f'exec {shlex.quote(kept)} "$@"\n'
    )
    with _record().open("ab") as record:
        record.write(os.fsencode(path) + b"\0")
    shutil.copy2(path, kept)
    write_atomically(path, os.fsencode(script), mode=os.stat(kept).st_mode & 0o777)


def restore() -> Iterator[str]:
    """Undo each `redirect`, but keep a command that was installed again since then."""
    recorded = _record().read_bytes() if _record().exists() else b""
    for path in map(os.fsdecode, recorded.split(b"\0")[:-1]):
        if not os.path.exists(kept := f"{path}{_KEPT_AS}"):
            continue
        if _is_redirected(path):
            os.replace(kept, path)
            yield f"its script at {path}, which is the earlier relayd again"
        elif _is_entry_point(path) or not os.path.exists(path):
            os.unlink(kept)
            yield kept


def _record() -> Path:
    return builds_folder() / "redirected-commands"


def _is_this_account() -> str:
    return f'[ "$HOME" = {shlex.quote(os.path.expanduser("~"))} ]'


def _is_redirected(path: str) -> bool:
    """Another account's upgrade of a shared installation does not count."""
    return _head_contains(path, _is_this_account())


def _is_entry_point(path: str) -> bool:
    """A user's own wrapper is not one, and is left alone."""
    return _head_contains(path, "from relayd_cli.entry import main")


def _head_contains(path: str, text: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsencode(text) in file.read(4096)
    return False
