"""This module records which service a home has.

The home remembers, since shells differ in PATH and XDG_CONFIG_HOME.
"""

import shutil
import sys
from pathlib import Path

import msgspec

import relayd
from relayd.common.home import Home
from relayd.daemon.process import relayd_command
from relayd.system.services.base import ServiceManager
from relayd.system.services.managers import MANAGERS
from relayd_auth.files import write_atomically


class _ServiceRecord(msgspec.Struct):
    manager: str
    file: str
    search_path: str
    python: str
    version: str


def record_file(home: Home) -> Path:
    return Path(home / "service.json")


def _read_record(home: Home) -> _ServiceRecord | None:
    try:
        return msgspec.json.decode(record_file(home).read_bytes(), type=_ServiceRecord)
    except (FileNotFoundError, ValueError):
        return None


def available_manager(home: Home) -> ServiceManager | None:
    return next((kind(home.path) for kind in MANAGERS.values() if shutil.which(kind.program)), None)


def installed_service(home: Home) -> ServiceManager | None:
    """A copied home has none: the marker in the file names the original's service."""
    note = _read_record(home)
    manager = MANAGERS[note.manager](home.path, note.file) if note else available_manager(home)
    return manager if manager and manager.owns_file() else None


def definition(manager: ServiceManager, home: Home, search_path: str) -> bytes:
    return manager.render(relayd_command("daemon"), {"RELAYD_HOME": home.path, "PATH": search_path})


def write_definition(manager: ServiceManager, home: Home, search_path: str) -> None:
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(manager.file, definition(manager, home, search_path), mode=0o644)
    note = _ServiceRecord(
        manager.kind, str(manager.file), search_path, sys.executable, relayd.__version__
    )
    write_atomically(record_file(home), msgspec.json.encode(note))
    manager.enable()


def update_after_upgrade(manager: ServiceManager, home: Home) -> None:
    """Point the service at this installation, if it names another, or another version."""
    note = _read_record(home)
    if note and (note.version, note.python) != (relayd.__version__, sys.executable):
        write_definition(manager, home, note.search_path)
