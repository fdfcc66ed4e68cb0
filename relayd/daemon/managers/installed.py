"""Which service a home has. The home remembers, since shells differ in PATH and XDG_CONFIG_HOME."""

import os
import shutil
import sys
from pathlib import Path

import msgspec

import relayd
from relayd.daemon.managers.base import Manager
from relayd.daemon.managers.launchd import Launchd
from relayd.daemon.managers.systemd import Systemd
from relayd.daemon.process import own_command
from relayd.home import Home
from relayd_auth.files import write_atomically

_MANAGERS: dict[str, type[Manager]] = {Systemd.kind: Systemd, Launchd.kind: Launchd}


class _Note(msgspec.Struct):
    manager: str
    file: str
    search_path: str
    python: str
    version: str


def note_file(home: Home) -> Path:
    return Path(home / "service.json")


def _note(home: Home) -> _Note | None:
    try:
        return msgspec.json.decode(note_file(home).read_bytes(), type=_Note)
    except (FileNotFoundError, ValueError):
        return None


def available_manager(home: Home) -> Manager | None:
    return next((kind(home) for kind in _MANAGERS.values() if shutil.which(kind.program)), None)


def installed_service(home: Home) -> Manager | None:
    """A copied home has none: the marker in the file names the original's service."""
    note = _note(home)
    manager = _MANAGERS[note.manager](home, note.file) if note else available_manager(home)
    return manager if manager and manager.owns_file() else None


def definition(manager: Manager, home: Home, search_path: str) -> bytes:
    return manager.render(own_command("daemon"), {"RELAYD_HOME": home.path, "PATH": search_path})


def define(manager: Manager, home: Home, search_path: str) -> None:
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(manager.file, definition(manager, home, search_path), mode=0o644)
    note = _Note(manager.kind, str(manager.file), search_path, sys.executable, relayd.__version__)
    write_atomically(note_file(home), msgspec.json.encode(note))
    manager.enable()


def follow_upgrade(manager: Manager, home: Home) -> None:
    """Point the service at this installation, if it names another version or one that is gone."""
    note = _note(home)
    if note and (note.version != relayd.__version__ or not os.path.exists(note.python)):
        define(manager, home, note.search_path)
