"""A release is replaced in place, while all that it started is still running."""

import json
import time
from pathlib import Path

import pytest

from tests.cli.test_service import managed
from tests.support.processes import eventually
from tests.support.puppet import Puppet
from tests.support.releases import McpPipe, machine_running
from tests.wake.test_waking import arm, woken

pytestmark = pytest.mark.long


def hook_of(settings, event):
    """The command that the old `setup` wrote for Claude Code."""
    return [
        "/bin/sh",
        "-c",
        json.loads(settings.read_text())["hooks"][event][0]["hooks"][0]["command"],
    ]


@pytest.mark.parametrize("manager", ["systemd", "launchd"])
def test_a_node_in_use_is_upgraded(fleet, release, upgrade, manager):
    box, peer, venv = managed(fleet, manager), fleet.machine("peer"), fleet.folder / "venv"
    box.command = release.install(venv)
    for name in ("sh", "mv"):  # its PATH has only the stand-ins, and the puppet needs these
        Path(box.env["PATH"], name).symlink_to(f"/bin/{name}")
    box.run("init", "--name", "box")
    box.run("team", "create", "shop")
    service = box.json("service", "install")
    peer.join(box)
    peer.run("seat", "add", "alice")
    box.run("seat", "add", "bob")
    box.run("seat", "add", "tool")
    box.run("setup", "--apply", "--harness", "claude")
    settings, unit = box.folder / ".claude/settings.json", Path(service["file"])
    written = settings.read_bytes(), unit.read_bytes()
    bob, pipe = Puppet(box, env={"RELAYD_SEAT": "bob"}), McpPipe(box, "tool")
    session = json.dumps({"session_id": bob.session})
    bob.call(hook_of(settings, "SessionStart"), session)
    waiting_hook, generation = arm(bob, "bob"), box.seats()["bob"]["generation"]
    armed = time.monotonic()
    eventually(lambda: "tool" in peer.seats() and "alice" in box.seats(), "the seats")
    before = peer.send("alice", "tool", "from before")
    eventually(lambda: peer.receipts(before) == {"tool": "replicated"}, "delivery")
    # The waiting hook of 0.1.0 asks its daemon once more after 5 s, and leaves if that fails.
    # Nothing shows that it has asked.
    eventually(lambda: time.monotonic() > armed + 8, "the hook to settle")

    upgrade.install(venv)
    assert "relayd up" in bob.run("send", "alice", "under the old daemon").err
    assert "relayd up" in box.run("seat", "list").err
    assert release.version in box.run("status", "--check", code=1).out
    meanwhile = peer.send("alice", "bob", "to the old daemon")
    daemon = box.json("up")

    assert daemon["version"] == upgrade.version
    assert box.json("service", "status")["pid"] == daemon["pid"] != service["pid"]
    assert "alice@peer" in woken(waiting_hook)
    assert box.seats()["bob"]["generation"] == generation
    assert [each["id"] for each in bob.json("inbox")] == [meanwhile]
    assert "from before" in pipe.call("inbox")
    eventually(lambda: "under the old daemon" in peer.bodies(), "the mail that waited")
    bob.call(hook_of(settings, "UserPromptSubmit"), session)
    after = peer.send("alice", "bob", "from after")
    eventually(lambda: peer.receipts(after) == {"bob": "replicated"}, "delivery")
    assert "1 unread" in bob.call(hook_of(settings, "Stop"), session).out
    assert settings.read_bytes() == written[0]
    unit.write_bytes(written[1])
    box.run("down")
    assert box.json("up")["pid"] == box.json("service", "status")["pid"]
    for machine in (box, peer):
        machine.run("status", "--check")
        machine.run("verify")


def test_an_old_worker_and_watcher_lose_nothing(fleet, release, upgrade):
    box = machine_running(fleet, "box", release)
    box.run("team", "create", "shop")
    box.run("seat", "add", "alice")
    done = box.folder / "done"
    done.touch()
    work = ("work", "--name", "worker", "--", "sh", "-c", f'cat >>"{done}"')
    worker, watcher = box.start(*work), box.start("watch", "--json")
    assert b"Watching" in watcher.stderr.readline()
    eventually(lambda: "worker" in box.seats(), "the worker's seat")
    first = box.send("alice", "worker", "one,")
    eventually(lambda: box.receipts(first) == {"worker": "acked"}, "the first run")
    assert json.loads(watcher.stdout.readline())["id"] == first

    upgrade.install(box.venv)
    second = box.send("alice", "worker", "two")
    ended = worker.finish()
    assert ended.code == 1 and "from a newer relayd" in ended.err, ended.err
    assert json.loads(watcher.stdout.readline())["id"] == second
    box.start(*work)
    eventually(lambda: box.receipts(second) == {"worker": "acked"}, "the second run")
    assert done.read_text() == "one,two"
