"""PATH holds only stand-ins here, so the machine's own service manager is out of reach."""

import json
import plistlib
import shlex
import socket
import sys
from pathlib import Path

import pytest

import relayd
from relayd.daemon.record import running_daemon
from relayd.system.services.base import template
from relayd.system.services.launchd import Launchd
from relayd.system.services.systemd import Systemd
from tests.support.processes import free_address, program

STAND_IN = Path(__file__).parents[1] / "support" / "service_manager.py"
PROGRAMS = {"systemd": ["systemctl", "loginctl"], "launchd": ["launchctl"], None: []}
ODD = "a b 100%h $HOME ${X} <&>"


def managed(fleet, kind):
    machine = fleet.machine("box", init=False)
    programs = machine.folder / "bin"
    programs.mkdir()
    (machine.folder / "manager").mkdir()
    for name in PROGRAMS[kind]:
        command = shlex.join([sys.executable, str(STAND_IN), name])
        (programs / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (programs / name).chmod(0o755)
    machine.env |= {"PATH": str(programs), "RELAYD_HOME": str(machine.folder / ODD)}
    return machine


@pytest.mark.parametrize("kind", ["systemd", "launchd"])
def test_the_life_of_a_service(fleet, kind):
    box, address = managed(fleet, kind), free_address()
    by_hand = box.json("up", "--listen", address)["pid"]
    installed = box.json("service", "install")
    assert installed["manager"] == kind and installed["running"]
    assert installed["pid"] != by_hand
    assert running_daemon(box.home).options.listen == address
    assert box.env["PATH"] in Path(installed["file"]).read_text()
    assert box.json("service", "install") == installed

    box.run("down")
    assert not box.json("service", "status")["running"]
    assert box.json("up")["pid"] == box.json("service", "status")["pid"]

    box.run("service", "uninstall")
    assert not Path(installed["file"]).exists() and running_daemon(box.home) is None
    assert "No service" in box.run("service", "uninstall").out


def test_a_busy_port_leaves_the_service_as_it_was(fleet):
    box = managed(fleet, "systemd")
    box.run("service", "install")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failed = box.run("up", "--listen", f"127.0.0.1:{taken.getsockname()[1]}", code=1)
    assert "Cannot listen" in failed.err
    assert box.json("service", "status")["running"]
    assert running_daemon(box.home).options.listen is None


def test_up_points_the_service_at_an_upgrade(fleet):
    box = managed(fleet, "systemd")
    unit, note = Path(box.json("service", "install")["file"]), Path(box.home / "service.json")
    box.run("down")
    unit.write_text(unit.read_text().replace(sys.executable, "/gone/python"))
    note.write_text(json.dumps(json.loads(note.read_text()) | {"python": "/gone/python"}))
    assert box.json("up")["version"] == relayd.__version__
    assert box.json("service", "status")["running"] and "/gone/" not in unit.read_text()


def test_lingering_and_a_manager_out_of_reach(fleet):
    box = managed(fleet, "systemd")
    assert "loginctl enable-linger" in box.run("service", "install").err
    (box.folder / "manager/lingering").touch()
    assert box.json("service", "status")["warnings"] == []
    (box.folder / "manager/unreachable").touch()
    box.run("down")
    assert "outside the service" in box.run("up").err
    assert "Failed to connect" in box.run("service", "install", code=1).err
    assert running_daemon(box.home)


def test_a_file_that_is_not_ours_is_left_alone(fleet):
    box = managed(fleet, "systemd")
    unit = box.folder / ".config/systemd/user" / f"{Systemd(box.home.path).name}.service"
    unit.parent.mkdir(parents=True)
    unit.write_text("mine")
    assert "not written by relayd" in box.run("service", "install", code=4).err
    box.run("service", "uninstall")
    assert unit.read_text() == "mine" and not (box.folder / "manager/calls").exists()


def test_a_copied_home_does_not_own_the_originals_service(fleet):
    box = managed(fleet, "systemd")
    installed, copy = box.json("service", "install"), box.folder / "copy"
    copy.mkdir()
    (copy / "service.json").write_bytes(Path(box.home / "service.json").read_bytes())
    box.run("service", "uninstall", env={"RELAYD_HOME": str(copy)})
    assert box.json("service", "status") == installed


def test_no_manager(fleet):
    assert "relayd up" in managed(fleet, None).run("service", "install", code=1).err


@pytest.mark.skipif(sys.platform != "linux", reason="systemd runs only on Linux")
@pytest.mark.parametrize("folder", [ODD, 'o\'brien "q" back\\slash'])
def test_systemd_reads_the_unit_as_meant(fleet, folder):
    box = fleet.machine("box", init=False)
    python = box.folder / folder / "python"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    unit = box.folder / "relayd.service"
    unit.write_bytes(
        Systemd(box.home.path).render([str(python), "daemon"], {"RELAYD_HOME": folder})
    )
    verify = [program("systemd-analyze"), "--user", "--man=no", "verify", unit]
    scratch = {"XDG_RUNTIME_DIR": str(box.folder)}
    verified = box.spawn(verify, scratch).finish()
    assert (verified.code, verified.err) == (0, "")
    parsed = box.spawn(verify, scratch | {"SYSTEMD_LOG_LEVEL": "debug"}).finish().out
    assert f"Environment: RELAYD_HOME={folder}\n" in parsed
    assert "KillMode: process" in parsed and "Restart: on-failure" in parsed


@pytest.mark.quick
def test_the_plist_keeps_the_settings_of_the_deployed_file(tmp_path):
    manager, command = Launchd(str(tmp_path)), [f"/{ODD}/python", "daemon"]
    agent = plistlib.loads(manager.render(command, {"RELAYD_HOME": ODD}))
    assert agent == plistlib.loads(template("launchd/relayd.plist")) | {
        "Label": manager.name,
        "ProgramArguments": command,
        "EnvironmentVariables": {"RELAYD_HOME": ODD},
    }
    assert agent["AbandonProcessGroup"] and agent["KeepAlive"] == {"SuccessfulExit": False}
