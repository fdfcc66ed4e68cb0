"""A real daemon that first runs a few lines of a test's, to bend its clock or its limits."""

import sys

from relayd.daemon.record import running_daemon
from tests.support.processes import eventually


def restart_patched(machine, code):
    machine.run("down")
    start_patched(machine, code)


def start_patched(machine, code, *options):
    launcher = f"{code}\nimport relayd_cli.__main__"
    machine.spawn([sys.executable, "-c", launcher, "daemon", *options])
    eventually(lambda: running_daemon(machine.home), "the patched daemon")


def problems(machine):
    return [each["what"] for each in machine.json("status", code=None)["problems"]]
