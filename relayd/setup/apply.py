"""This module carries out a plan. It changes either every file or none."""

import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from relayd.common.home import Home
from relayd.harness_api.settings_files import read_if_exists
from relayd.setup.manifest import InstallManifest, manifest_path
from relayd.setup.plan import SetupPlan
from relayd_auth.errors import RelaydError
from relayd_auth.files import write_atomically


def apply_plan(home: Home, plan: SetupPlan) -> None:
    manifest = plan.manifest
    changes = [(Path(os.path.realpath(step.path)), step) for step in plan.changes]
    missing = {str(f) for path, _ in changes for f in path.parents if not os.path.lexists(f)}
    manifest.folders = sorted({*manifest.folders, *missing})
    with ExitStack() as undo:
        undo.callback(_remove_empty, sorted(missing))
        # The manifest goes first, so that no crash loses a file's earlier contents.
        if manifest.files:
            home.create()
            undo.callback(
                _write_or_delete, manifest_path(home), read_if_exists(manifest_path(home))
            )
            _write_or_delete(manifest_path(home), msgspec.json.encode(manifest))
        for path, step in changes:
            if read_if_exists(path) != step.old:
                raise RelaydError(f"{step.path} changed while setup ran.", "Run it again.")
            try:
                _write_or_delete(path, step.new)
            except OSError as error:
                raise RelaydError(
                    f"{step.path} cannot be written: {error.strerror}.",
                    "No file was changed. Fix that, or choose others with --harness.",
                ) from None
            undo.callback(_write_or_delete, path, step.old)
        undo.pop_all()
    _clean_up(home, manifest)


def _write_or_delete(path: Path, content: bytes | None) -> None:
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


def _clean_up(home: Home, manifest: InstallManifest) -> None:
    _remove_empty(manifest.folders)
    if not manifest.files and manifest_path(home).exists():
        manifest_path(home).unlink()
        _remove_empty([home.path])


def _remove_empty(folders: list[str]) -> None:
    for folder in reversed(folders):
        with suppress(OSError):
            os.rmdir(folder)
