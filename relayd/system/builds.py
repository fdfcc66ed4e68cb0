"""This module keeps builds side by side in an account, behind one path that stays the same.

It is sent over SSH and run there before relayd exists, so it imports only the standard library.
"""

import fcntl
import io
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_KEPT_BUILDS = 3  # An agent's `relayd mcp` goes on reading the build that it started from.
_PIP_TIMEOUT_S = 600
_LONGEST_SHEBANG = 127
_COMMAND = "import sys\nfrom relayd_cli.entry import main\nsys.exit(main())\n"
_QUERY = (
    "import sqlite3, sys;"
    "print(*sqlite3.connect(sys.argv[1], uri=True).execute(sys.argv[2]).fetchone())"
)
_TRIAL = (
    "import apsw, asyncssh, msgspec, psutil, pydantic_core, relayd_cli.entry;"
    "import cryptography.hazmat.primitives.asymmetric.ed25519"
)


def builds_folder() -> Path:
    return Path.home() / ".local/share/relayd/builds"


def _link() -> Path:
    return Path.home() / ".local/bin/relayd"


def _stable_command() -> Path:
    return builds_folder() / "current/bin/relayd"


def _is_linked() -> bool:
    return _link().is_symlink() and _link().readlink() == _stable_command()


def describe_python() -> dict[str, str]:
    """Compiled libraries can move between two Pythons for which all of this is equal."""
    return {
        "sys_platform": sys.platform,
        "platform_machine": platform.machine(),
        "python_version": "{}.{}".format(*sys.version_info),
        "abi": sysconfig.get_config_var("SOABI"),
    }


def bundled_pip() -> Path | None:
    """The wheel that ensurepip would install. Debian keeps it in a folder of its own."""
    spec = find_spec("ensurepip")
    folders = [Path(spec.origin).with_name("_bundled")] if spec and spec.origin else []
    folders.append(Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or os.devnull))
    return next((wheel for folder in folders for wheel in folder.glob("pip-*.whl")), None)


def remove_builds() -> list[str]:
    """Remove every build and the link to them, and say what went."""
    removed = [str(_link())] if _is_linked() else []
    _restore_command()
    if removed and os.path.lexists(_link()):
        removed = [f"its link at {_link()}, and put back what was there"]
    if builds_folder().exists():
        shutil.rmtree(builds_folder())
        removed.append(str(builds_folder()))
        with suppress(OSError):
            builds_folder().parent.rmdir()
    return removed


def _restore_command() -> None:
    replaced = builds_folder() / "replaced-command"
    if _is_linked() and os.path.lexists(replaced):
        _link().unlink()
        shutil.move(replaced, _link())
    elif _is_linked():
        _link().unlink()


def _version_of(build: Path) -> str | None:
    """None unless the build is complete and its Python still exists."""
    with suppress(OSError):
        return (build / "version").read_text() if (build / "bin/python").exists() else None
    return None


def _ask_store(query: str) -> int | None:
    store = Path(os.environ.get("RELAYD_HOME") or "~/.relayd").expanduser() / "relayd.db"
    # Another process reads it, since a Python may have been built without sqlite3.
    read = [sys.executable, "-I", "-c", _QUERY, f"{store.absolute().as_uri()}?mode=ro", query]
    with suppress(ValueError, subprocess.TimeoutExpired):
        return int(_run(read, 30).stdout) if os.path.exists(store) else None
    return None


def _survey(shell_variables: str) -> dict[str, Any]:
    pairs = [line.split("=", 1) for line in shell_variables.splitlines() if "=" in line]
    paths = [value for name, value in pairs if name == "PATH"] + [os.environ.get("PATH", "")]
    path = ":".join(dict.fromkeys(filter(None, ":".join(paths).split(":"))))
    current = builds_folder() / "current"
    version = _version_of(current)
    other = shutil.which("relayd", path=f"{_link().parent}:{path}:/opt/homebrew/bin:/usr/local/bin")
    if other and Path(other).resolve().is_relative_to(builds_folder().resolve()):
        other = None
    other_version = None
    if other:
        with suppress(OSError, subprocess.TimeoutExpired):
            found = re.search(r"\d+(\.\d+)+", _run([other, "--version"], 30).stdout)
            other_version = found and found[0]
    folders = [builds_folder(), *builds_folder().parents[:2], *_link().parents[:2]]
    return {
        "home": str(Path.home()),
        "path": path,
        "python": os.path.realpath(sys.executable),
        "platform": describe_python(),
        "pip_variables": {name: value for name, value in reversed(pairs) if name != "PATH"},
        "folder": str(builds_folder()),
        "build": current.readlink().name if version else None,
        "version": version,
        "other": other,
        "other_version": other_version,
        "store_version": _ask_store("PRAGMA user_version"),
        "uses_broker": bool(_ask_store("SELECT count(*) FROM brokers")),
        "linked": _is_linked(),
        "missing_folders": [str(each) for each in folders if not each.exists()],
    }


def _run(
    argv: list[str], timeout_s: float, variables: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv,
        env=os.environ | (variables or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout_s,
    )


def _stage(
    archive: bytes,
    build: str,
    version: str,
    pins: list[str],
    pip_variables: dict[str, str],
    missing_folders: list[str],
) -> dict[str, Any]:
    """With no pins, the archive holds the libraries too."""
    folder = builds_folder() / build
    try:
        _lock()
        if not _version_of(folder):
            for each in _builds():
                if each == folder or not (each / "version").exists():
                    shutil.rmtree(each)
            with zipfile.ZipFile(io.BytesIO(archive)) as files:
                files.extractall(folder)
            _make_environment(folder)
            if pins and (refusal := _install_libraries(folder, pins, pip_variables)):
                return {"pip_said": refusal}
            trial = _run([str(folder / "bin/python"), "-I", "-c", _TRIAL], 120)
            if trial.returncode:
                raise OSError(f"the build does not run there: {_last_lines(trial.stderr, 1)}")
            (folder / "version").write_text(version)
        return {}
    finally:
        if not _version_of(folder):
            shutil.rmtree(folder, ignore_errors=True)
            _remove_if_empty(missing_folders)


def _builds() -> list[Path]:
    named = builds_folder().glob("[0-9]*")
    return sorted(named, key=lambda each: each.stat().st_mtime, reverse=True)


def _lock() -> None:
    """The lock lasts until this process ends."""
    builds_folder().mkdir(parents=True, exist_ok=True)
    fcntl.flock(os.open(builds_folder(), os.O_RDONLY), fcntl.LOCK_EX)


def _make_environment(folder: Path) -> None:
    """A virtual environment is only these files, so venv and ensurepip may be missing."""
    python = Path(sys.executable).resolve()
    settings = f"home = {python.parent}\ninclude-system-site-packages = false\n"
    (folder / "pyvenv.cfg").write_text(settings)
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(python)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    site.mkdir(parents=True)
    # The real path keeps a running process in its own build after a switch.
    (site / "relayd.pth").write_text(f"{folder / 'packages'}\n")
    stable = str(_stable_command().with_name("python"))
    start = f"#!{stable}\n"
    if len(os.fsencode(start)) > _LONGEST_SHEBANG or " " in stable:
        start = f"#!/bin/sh\n'''exec' {shlex.quote(stable)} \"$0\" \"$@\"\n' '''\n"
    (folder / "bin/relayd").write_text(start + _COMMAND)
    (folder / "bin/relayd").chmod(0o755)


def _install_libraries(folder: Path, pins: list[str], variables: dict[str, str]) -> str:
    """Return what pip said if it failed."""
    scratch = folder / "scratch"
    scratch.mkdir(exist_ok=True)
    wheel = None if find_spec("pip") else bundled_pip() or scratch / "pip.whl"
    pip = [sys.executable, "-I", *([f"{wheel}/pip"] if wheel else ["-m", "pip"])]
    options = "--quiet --no-input --no-user --no-cache-dir --no-compile --only-binary=:all:"
    patience = "--disable-pip-version-check --retries=1 --timeout=15"
    done = _run(
        [
            *pip,
            "install",
            *options.split(),
            *patience.split(),
            f"--target={folder}/packages",
            *pins,
        ],
        _PIP_TIMEOUT_S,
        variables | {"TMPDIR": str(scratch), "PIP_REQUIRE_VIRTUALENV": "0"},
    )
    shutil.rmtree(scratch)
    return (_last_lines(done.stderr, 2) or "pip was killed.") if done.returncode else ""


def _last_lines(text: str, count: int) -> str:
    return " ".join(text.strip().splitlines()[-count:])


def _point(link: Path, target: str | Path) -> None:
    draft = link.with_name(f".{link.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(link)


def _switch(build: str) -> dict[str, Any]:
    _lock()
    current, replaced = builds_folder() / "current", builds_folder() / "replaced-command"
    kept = {build, current.resolve().name}
    os.utime(builds_folder() / build)
    _point(current, build)
    if not _is_linked():
        _link().parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(_link()):
            replaced.unlink(missing_ok=True)
            shutil.copy2(_link(), replaced, follow_symlinks=False)
        _point(_link(), _stable_command())
    for old in _builds()[_KEPT_BUILDS:]:
        if old.name not in kept:
            (old / "version").unlink(missing_ok=True)
            shutil.rmtree(old, ignore_errors=True)
    return {}


def _undo(
    build: str, previous: str | None, linked: bool, missing_folders: list[str]
) -> dict[str, Any]:
    _lock()
    if not linked:
        _restore_command()
    if previous:
        _point(builds_folder() / "current", previous)
    else:
        (builds_folder() / "current").unlink(missing_ok=True)
    if build != previous:
        (builds_folder() / build / "version").unlink(missing_ok=True)
        shutil.rmtree(builds_folder() / build, ignore_errors=True)
    _remove_if_empty(missing_folders)
    return {}


def _remove_if_empty(folders: list[str]) -> None:
    for folder in sorted(folders, key=len, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)


def _serve(marker: str) -> None:
    """Read one request and all of its data before changing anything, then print the answer."""
    step, arguments, size = json.loads(sys.stdin.buffer.readline())
    if len(data := sys.stdin.buffer.read(size)) != size:
        sys.exit("The connection was cut.")
    steps: dict[str, Callable[..., dict[str, Any]]] = {
        "survey": lambda: _survey(os.environ["RELAYD_SHELL_VARIABLES"]),
        "stage": lambda **given: _stage(data, **given),
        "switch": _switch,
        "undo": _undo,
    }
    try:
        answer = steps[step](**arguments)
    except (OSError, subprocess.TimeoutExpired) as error:
        answer = {"error": str(error) if isinstance(error, OSError) else "a step took too long"}
    print(f"\n{marker}{json.dumps(answer)}")


if __name__ == "__main__":
    _serve(sys.argv[1])
