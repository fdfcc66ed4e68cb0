"""A hub that cannot carry files is named at both ends, and carries them once it is upgraded."""

import pytest

from tests.files.test_transfer import attach, holds
from tests.support.processes import eventually
from tests.support.releases import machine_running

pytestmark = pytest.mark.long


def test_files_wait_for_an_old_hub_and_mail_does_not(fleet, release):
    hub, a, c = machine_running(fleet, "hub", release), fleet.machine("a"), fleet.machine("c")
    hub.run("team", "create", "shop")
    for machine, seat in ((a, "alice"), (c, "carol")):
        machine.join(hub)
        machine.run("seat", "add", seat)
    eventually(lambda: "carol" in a.seats(), "the seat")
    attach(a, "alice", "carol", b"a log")
    for machine in (a, c):
        eventually(
            lambda m=machine: "hub cannot carry files" in m.run("status", code=None).out, "the name"
        )
    c.run("sync")
    assert c.bodies() == ["see these"]
    hub.run("down")
    hub.command = a.command
    hub.listen()
    eventually(lambda: holds(c, b"a log"), "the file")
