"""The daemon is replaced when the code under it changes, though the version does not."""

import shutil
import sys
from venv import EnvBuilder

import pytest

import relayd
from tests.cli.test_service import managed
from tests.support.wheel import ROOT


@pytest.mark.parametrize("service", [None, "systemd"])
def test_up_replaces_a_daemon_whose_code_was_changed(fleet, service):
    box = managed(fleet, service)
    code = editable_copy(box)
    box.run(*(["service", "install"] if service else ["up"]))
    first = box.json("up")["pid"]
    (code / "relayd/common/text.py").touch()
    box.run("status", "--check")
    assert box.json("up")["pid"] == first

    with open(code / "relayd/common/text.py", "a") as file:
        file.write("# a later commit\n")
    assert "another build" in box.run("status", "--check", code=1).out
    assert "another build" in box.run("doctor", code=1).out
    second = box.json("up")
    assert second["pid"] != first and second["version"] == relayd.__version__
    assert box.json("service", "status")["running"] == bool(service)
    box.run("status", "--check")


def editable_copy(machine):
    """Give the machine a Python that finds a copy of the node's package first."""
    code, venv = machine.folder / "code", machine.folder / "venv"
    shutil.copytree(ROOT / "relayd", code / "relayd")
    (code / "deploy").symlink_to(ROOT / "deploy")
    EnvBuilder(symlinks=True).create(venv)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "code.pth").write_text("\n".join([str(code), *filter(None, sys.path)]))
    machine.command = [venv / "bin/python", "-P", "-m", "relayd_cli"]
    return code
