"""Stands in for systemctl, launchctl and loginctl: it runs what the installed file says.

Usage: service_manager.py PROGRAM ARGUMENTS... Its state is in ~/manager.
"""

import os
import plistlib
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

STATE = Path.home() / "manager"


def unit_words(unit, key):
    value = re.search(rf"(?m)^{key}=:?(.*)", unit)[1].replace("%%", "%")
    return [re.sub(r"\\x(..)", lambda m: chr(int(m[1], 16)), word) for word in shlex.split(value)]


def pid_of(name):
    with suppress(FileNotFoundError, psutil.NoSuchProcess):
        process = psutil.Process(int((STATE / name).read_text()))
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.pid
    return 0


def start(name, command, environment):
    if not pid_of(name):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        environment = {"HOME": os.environ["HOME"], **environment}
        child = subprocess.Popen(command, env=environment, start_new_session=True, **quiet)
        (STATE / name).write_text(str(child.pid))


def stop(name):
    if pid := pid_of(name):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).terminate()
    (STATE / name).unlink(missing_ok=True)


def systemctl(scope, verb, *rest):
    assert scope == "--user"
    if verb == "start":
        unit = (Path.home() / ".config/systemd/user" / rest[0]).read_text()
        environment = dict(word.split("=", 1) for word in unit_words(unit, "Environment"))
        start(rest[0], unit_words(unit, "ExecStart"), environment)
    elif verb == "stop":
        stop(rest[0])
    elif verb == "show":
        print(pid_of(rest[-1]))
    else:
        assert verb in ("enable", "disable", "daemon-reload")


def launchctl(verb, target, file=None):
    name = Path(file).stem if file else "".join(target.split("/")[2:])
    loaded = (STATE / name).exists()
    if verb != "enable" and loaded == (verb == "bootstrap"):
        sys.exit("Already loaded" if loaded else "Could not find service")
    if verb in ("bootstrap", "kickstart"):
        agent = plistlib.loads((Path.home() / f"Library/LaunchAgents/{name}.plist").read_bytes())
        start(agent["Label"], agent["ProgramArguments"], agent["EnvironmentVariables"])
    elif verb == "bootout":
        stop(name)
    elif verb == "print" and name and pid_of(name):
        print(f"\tpid = {pid_of(name)}")


def loginctl(*arguments):
    if "enable-linger" in arguments:
        if (STATE / "no-lingering").exists():
            sys.exit("Access denied")
        (STATE / "lingering").touch()
    print("Linger=yes" if (STATE / "lingering").exists() else "Linger=no")


if __name__ == "__main__":
    if (STATE / "unreachable").exists():
        sys.exit("Failed to connect")
    with (STATE / "calls").open("a") as calls:
        print(*sys.argv[1:], file=calls)
    {f.__name__: f for f in (systemctl, launchctl, loginctl)}[sys.argv[1]](*sys.argv[2:])
