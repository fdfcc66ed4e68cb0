"""Carrying a plan out: every file, or none."""

import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from relayd.home import Home
from relayd_auth.errors import RelaydError
from relayd_auth.files import write_atomically
from relayd_cli.setup.ledger import Ledger, ledger_file
from relayd_cli.setup.planning import Plan, read_if_any


def carry_out(home: Home, plan: Plan) -> None:
    ledger = plan.ledger
    changes = [(Path(os.path.realpath(step.path)), step) for step in plan.changes]
    missing = {str(f) for path, _ in changes for f in path.parents if not os.path.lexists(f)}
    ledger.folders = sorted({*ledger.folders, *missing})
    with ExitStack() as undo:
        undo.callback(_remove_empty, sorted(missing))
        if ledger.files:  # first, so that no crash leaves a file without its earlier form
            home.create()
            undo.callback(_put, ledger_file(home), read_if_any(ledger_file(home)))
            _put(ledger_file(home), msgspec.json.encode(ledger))
        for path, step in changes:
            if read_if_any(path) != step.old:
                raise RelaydError(f"{step.path} changed while setup ran.", "Run it again.")
            try:
                _put(path, step.new)
            except OSError as error:
                raise RelaydError(
                    f"{step.path} cannot be written: {error.strerror}.",
                    "No file was changed. Put that right, or choose others with --harness.",
                ) from None
            undo.callback(_put, path, step.old)
        undo.pop_all()
    _tidy(home, ledger)


def _put(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
        return
    existing = path.stat() if path.exists() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    if existing:
        with suppress(PermissionError):
            os.chown(path, existing.st_uid, existing.st_gid)
        path.chmod(stat.S_IMODE(existing.st_mode))


def _tidy(home: Home, ledger: Ledger) -> None:
    _remove_empty(ledger.folders)
    if not ledger.files and ledger_file(home).exists():
        ledger_file(home).unlink()
        _remove_empty([home.path])


def _remove_empty(folders: list[str]) -> None:
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)
