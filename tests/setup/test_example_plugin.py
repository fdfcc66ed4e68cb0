"""The example plugin works when it is installed as a stranger's package would be."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support.processes import eventually
from tests.support.wheel import ROOT


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    install = ["pip", "install", "--python", sys.executable, "--no-deps", "--target", folder]
    source = ROOT / "examples/harness-plugin"
    subprocess.run([sys.executable, "-m", "uv", "-q", *install, source], check=True, cwd=folder)
    return folder


@pytest.fixture
def user(fleet, installed):
    machine = fleet.machine("laptop")
    assert "parrot" not in machine.run("setup", "--help").out
    for name, folder in (("PYTHONPATH", installed), ("PATH", installed / "bin")):
        machine.env[name] = os.pathsep.join(filter(None, [machine.env.get(name), str(folder)]))
    return machine


def test_it_is_set_up_seated_woken_and_removed(user):
    settings, theirs = user.folder / ".parrot/settings.json", '{"colour":   "green"}'
    settings.parent.mkdir()
    settings.write_text(theirs)
    assert "Parrot" in user.run("setup", "--apply").out
    assert "parrot    ok" in user.run("doctor").out

    project = user.folder / "shop"
    project.mkdir()
    user.run("team", "create", "shop", "--project", str(project))
    user.run("seat", "add", "alice")
    user.run("up")
    screen = user.folder / "screen"
    user.spawn(["/bin/sh", "-c", 'exec parrot >"$0"', screen], cwd=project)

    def seat():
        return {each["name"]: each for each in user.json("status")["teams"][0]["seats"]}.get(
            "parrot"
        )

    eventually(lambda: (seat() or {}).get("route") == "parrot-pipe", "Parrot to take its seat")
    assert seat()["harness"] == "parrot"

    user.send("alice", "parrot", "Who is a pretty bird?")
    notice = re.compile(r"Parrot says: \[relayd \w+\] Mail from .*Who is a pretty bird")
    eventually(lambda: notice.search(screen.read_text()), "Parrot to be woken")
    assert "alice@laptop" in screen.read_text().partition("Parrot says:")[2]

    user.run("setup", "--remove")
    assert settings.read_text() == theirs


def test_its_option_is_a_flag_and_its_check_is_in_doctor(user):
    settings = user.folder / ".parrot/settings.json"
    assert "is for Parrot" in user.run("setup", "--harness=codex", "--parrot-loud", code=2).err
    user.run("setup", "--apply", "--harness=parrot", "--parrot-loud")
    assert json.loads(settings.read_text())["loud"] is True
    user.run("setup", "--apply", "--harness=parrot", "--no-parrot-loud")
    assert list(json.loads(settings.read_text())) == ["hooks"]
    settings.write_text('{"hooksOff": true}')
    report = user.run("doctor", code=1).out
    assert "Parrot has its hooks turned off" in report and "part of the hooks" in report


def test_a_broken_set_up_part_is_reported_and_stops_no_other(user, installed):
    # This copy of the package comes first on the path, and its set-up part lacks its methods.
    package = user.folder / "broken/relayd_parrot"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text((installed / "relayd_parrot/__init__.py").read_text())
    (package / "setup.py").write_text(
        "from relayd.harness_api.setup import HarnessSetup as ParrotSetup"
    )
    user.env["PYTHONPATH"] = f"{package.parent}{os.pathsep}{user.env['PYTHONPATH']}"
    (user.folder / ".claude").mkdir()
    assert "plugin parrot is broken" in user.run("setup", "--apply").err
    report = user.run("doctor", code=1).out
    assert "plugin parrot is broken" in report and "claude    ok" in report
