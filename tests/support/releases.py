"""Released commits, installed from git history beside the working tree.

Add each release to RELEASES, and every test in tests/releases runs against it. Never call `open`
or `settle` on a machine that runs one: this code would migrate its store.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path
from venv import EnvBuilder

from relayd.common.locks import locked
from tests.support.processes import program, unavailable
from tests.support.wheel import ROOT

RELEASES = {"0.1.0": "dcf260039e511773540653b9a03533966224a5e9"}


def _uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "-q", *arguments], check=True)


@dataclass
class Release:
    """A wheel, and a folder with the libraries that it runs on."""

    version: str
    wheel: Path
    libraries: Path

    def install(self, venv):
        """Install it in this environment, over whatever is there. Return its command."""
        if not venv.exists():
            EnvBuilder(symlinks=True).create(venv)
        (packages,) = venv.glob("lib/*/site-packages")
        (packages / "libraries.pth").write_text(str(self.libraries))
        how = ("--no-deps", "--reinstall", "--link-mode", "copy")
        _uv("pip", "install", "--python", venv / "bin/python", *how, self.wheel)
        return [str(venv / "bin/relayd")]


def working_tree(folder):
    from relayd import __version__

    _uv("build", "--wheel", "--out-dir", folder, ROOT)
    return Release(__version__, next(folder.glob("*.whl")), Path(sysconfig.get_path("purelib")))


def released(version):
    """Built once, with the libraries that it pinned, and kept under .cache/."""
    commit = RELEASES[version]
    folder = ROOT / ".cache/releases" / f"{commit}-{sysconfig.get_config_var('SOABI')}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(f"{folder}.lock"):  # parallel test workers share the cache
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _build(commit, folder)
            (folder / "complete").touch()
    return Release(version, next(folder.glob("*.whl")), folder / "libraries")


def _build(commit, folder):
    archive = subprocess.run([program("git"), "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        unavailable(f"this checkout lacks commit {commit}; run `git fetch --unshallow`")
    with tempfile.TemporaryDirectory() as source:
        subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
        _uv("build", "--wheel", "--out-dir", folder, source)
        where = ("--python", sys.executable, "--target", folder / "libraries")
        pinned = ("--constraints", f"{source}/constraints.txt")
        _uv("pip", "install", "--compile-bytecode", *where, *pinned, *folder.glob("*.whl"))
    _uv("pip", "uninstall", *where, "relayd")


def machine_running(fleet, name, release):
    """A machine with an installation of its own, which `release.install(machine.venv)` replaces."""
    venv = fleet.folder / f"{name}-venv"
    machine = fleet.machine(name, init=False, command=release.install(venv))
    machine.venv = venv
    machine.run("init", "--name", name)
    return machine


class McpPipe:
    """A running `relayd mcp`, as an agent holds it."""

    def __init__(self, machine, seat, cwd=None):
        self._running, self._count = machine.start("mcp", env={"RELAYD_SEAT": seat}, cwd=cwd), 0
        client = {"name": "test", "version": "0"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._write(method="notifications/initialized")

    def _write(self, **message):
        self._running.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._running.stdin.flush()

    def ask(self, method, **params):
        self._count += 1
        self._write(id=self._count, method=method, params=params)
        answer = json.loads(self._running.stdout.readline())
        assert "result" in answer, answer
        return answer["result"]

    def call(self, tool, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result["content"][0]["text"]
