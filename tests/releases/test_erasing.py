"""Erasures in a team with nodes of release 0.1, which cannot take a stub."""

import shutil
from pathlib import Path

import pytest

from relayd.stubs.erasing import erase_event
from relayd.stubs.old_nodes import old_members
from relayd.teams.directory import find_team
from relayd_auth.errors import Refused
from relayd_sync.links.report import read_report
from tests.support.processes import eventually
from tests.support.releases import machine_running

pytestmark = pytest.mark.long


def erase(machine, message):
    """Return why it was refused, or an empty string."""
    with machine.open() as node:
        try:
            erase_event(find_team(node, "shop"), bytes.fromhex(message))
        except Refused as refusal:
            return refusal.cause
    return ""


def old_names(machine):
    with machine.open() as node:
        team = find_team(node, "shop")
        return {team.node_name(key) for key in old_members(team)}


def test_erasing_beside_an_old_hub_an_old_joiner_and_an_old_copy(fleet, release, upgrade):
    new, far = fleet.machine("new"), fleet.machine("far")
    hub, old, late = (machine_running(fleet, name, release) for name in ("hub", "old", "late"))
    new.run("team", "create", "shop")
    hub.join(new)
    old.join(new)
    new.run("team", "admin", "add", "hub")
    hub.run("sync")
    far.join(hub)
    for machine in (new, old, far):
        machine.run("seat", "add", f"at-{machine.name}")
    eventually(lambda: {"at-far", "at-old"} <= new.seats().keys() & old.seats().keys(), "seats")

    # An erasure is refused while an old member lacks the event. Then it crosses the old hub.
    old.run("down")
    copy = shutil.copytree(
        old.home.path, fleet.folder / "copy", ignore=shutil.ignore_patterns("*.sock", "bells")
    )
    far.run("down")
    Path(far.home.node_report).unlink(missing_ok=True)  # as if it had never been online with `old`
    far.run("up")
    before = far.send("at-far", "at-old", "before")
    eventually(lambda: new.bodies() == ["before"], "the first message")
    secret = new.send("at-new", "at-far", "the secret")
    eventually(lambda: "old" in old_names(far), "word of the old node")
    assert "old needs upgrading" in erase(far, before)
    assert "old needs upgrading" in erase(new, secret)
    old.run("up")
    eventually(lambda: not erase(new, secret), "the old nodes to hold the message")
    new.send("at-new", "at-old", "after")
    erased = ["before", "[erased]", "after"]
    eventually(lambda: far.bodies() == erased, "the erasure")
    eventually(lambda: old.bodies() == hub.bodies() == ["before", "the secret", "after"], "mail")
    new.run("status", "--check")

    # An old joiner is turned away, and keeps its invitation.
    joining = ("team", "join", new.run("team", "invite").out.strip(), "--at", new.address)
    assert "This node needs upgrading" in late.run(*joining, code=4).err

    # An old node that is put back to before the event gets what precedes it, and can still send.
    old.run("down")
    shutil.rmtree(old.home.path)
    copy.rename(old.home.path)
    old.run("up")
    eventually(lambda: old.bodies() == ["before"], "the mail before the stub")
    old.send("at-old", "at-far", "still heard")
    eventually(lambda: "still heard" in far.bodies(), "the stalled node's mail")
    eventually(lambda: "old needs upgrading" in new.run("status").out, "the stall to be named")
    assert "old needs upgrading" in new.run("sync", "--timeout", "10").err
    for machine in (new, hub, old, far):
        assert read_report(machine.home.link_report).faults == []

    for machine in (hub, old, late):
        machine.run("down")
        upgrade.install(machine.venv)
        machine.run("up")
    late.run(*joining)
    for machine in (hub, old, late):
        eventually(lambda m=machine: {*m.bodies()} == {*erased, "still heard"}, "the stub")
        machine.run("verify")
