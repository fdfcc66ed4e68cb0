"""A server that runs a release is upgraded from the laptop, with its agent still seated."""

import json
import shlex
import sys
from pathlib import Path

import pytest

import relayd
from tests.cli.test_service import STAND_IN
from tests.releases.test_upgrade import hook_of
from tests.support.accounts import bare_account
from tests.support.processes import eventually
from tests.support.puppet import Puppet
from tests.support.sshd import forget_logins

# While the file `sabotage` exists, a service that names the new build fails to start. Mail is
# written to the migrated store first, as an agent might do at that moment.
SYSTEMCTL = """#!/bin/sh
case " $* " in *" start "*|*" restart "*)
  if [ -e "$HOME/sabotage" ] && grep -qr builds/current "$HOME/.config/systemd"; then
    "$HOME/.local/bin/relayd" send alice "during the upgrade" --as tool >/dev/null
    echo "it was sabotaged" > "$RELAYD_HOME/daemon.failure"; exit 0
  fi;;
esac
exec {stand_in} systemctl "$@"
"""


def server_running(fleet, release):
    server = bare_account(fleet, "server", noise="echo Welcome")
    (server.folder / "manager").mkdir()
    stand_in = shlex.join([sys.executable, str(STAND_IN)])
    for name, script in (
        ("systemctl", SYSTEMCTL.format(stand_in=stand_in)),
        ("loginctl", f'#!/bin/sh\nexec {stand_in} loginctl "$@"\n'),
    ):
        (server.tools / name).write_text(script)
        (fleet.folder / "system-bin" / name).symlink_to(server.tools / name)
    server.command = release.install(server.folder / "old venv")
    server.run("init", "--name", "server")
    server.run("service", "install")
    server.run("setup", "--apply", "--harness", "claude")
    return server


def upgraded(laptop, *names, code):
    forget_logins(laptop)
    outcomes = laptop.run("peer", "upgrade", *names, "--json", code=code).json()
    return {each["node"]: each for each in outcomes}


@pytest.mark.long
def test_a_released_server_goes_back_and_is_then_upgraded(fleet, release):
    if sys.platform != "linux":
        pytest.skip("the stand-in for the service is systemd's")
    laptop, server = fleet.machine("laptop"), server_running(fleet, release)
    laptop.run("team", "create", "shop")
    laptop.run("seat", "add", "alice")
    how = ("--ssh", server.sshd.ssh, "--remote-relayd", shlex.join(server.command))
    laptop.run("peer", "add", "server", *how, "--dedicated-key")
    fleet.machine("caller").join(laptop)
    server.run("seat", "add", "bob")
    server.run("seat", "add", "tool")
    bob, settings = (
        Puppet(server, env={"RELAYD_SEAT": "bob"}),
        server.folder / ".claude/settings.json",
    )
    session, old_hook = json.dumps({"session_id": bob.session}), hook_of(settings, "Stop")
    bob.call(hook_of(settings, "SessionStart"), session)
    generation, written = server.seats()["bob"]["generation"], settings.read_bytes()
    eventually(lambda: "bob" in laptop.seats() and "alice" in server.seats(), "the seats")
    before = laptop.send("alice", "bob", "from before")
    eventually(lambda: laptop.receipts(before) == {"bob": "replicated"}, "delivery")
    assert "relayd peer upgrade server" in laptop.run("status").out

    (server.folder / "sabotage").touch()
    outcomes = upgraded(laptop, code=1)

    assert outcomes["caller"]["state"] == "skipped" and not outcomes["caller"]["error"]
    assert outcomes["server"]["state"] == "rolled_back", outcomes
    assert "sabotaged" in outcomes["server"]["error"]
    assert server.json("status")["daemon"]["version"] == release.version
    assert server.json("service", "status")["running"]
    assert settings.read_bytes() == written and not (server.folder / ".local/bin/relayd").exists()
    server.run("verify")
    forget_logins(laptop)
    eventually(lambda: "during the upgrade" in laptop.bodies(), "that mail", timeout=90)

    (server.folder / "sabotage").unlink()
    job = server.send("tool", "tool", "a long job")
    script = "echo ran >> runs; until [ -e go ]; do sleep 0.1; done"
    server.start("work", "--name", "tool", "--", "/bin/sh", "-c", script)
    eventually(lambda: server.receipts(job) == {"tool": "noticed"}, "the job to start")
    assert "tool is running a job" in upgraded(laptop, "server", code=1)["server"]["error"]
    assert server.json("status")["daemon"]["version"] == release.version
    (server.folder / "go").touch()
    eventually(lambda: server.receipts(job) == {"tool": "acked"}, "the job to end")
    outcome = upgraded(laptop, "server", code=0)["server"]

    assert "relayd work --name tool" in outcome["notes"][0]
    assert (server.folder / "runs").read_text() == "ran\n"
    assert (outcome["state"], outcome["previous"]) == ("upgraded", release.version)
    assert Path(outcome["backup"]).exists()
    daemon, service = server.json("status")["daemon"], server.json("service", "status")
    assert (daemon["version"], daemon["pid"]) == (relayd.__version__, service["pid"])
    assert "old venv" not in Path(service["file"]).read_text() + settings.read_text()
    assert server.seats()["bob"]["generation"] == generation
    after = laptop.send("alice", "bob", "from after")
    eventually(lambda: laptop.receipts(after) == {"bob": "replicated"}, "delivery")
    assert "2 unread" in bob.call(old_hook, session).out
    assert [each["id"] for each in bob.json("inbox")] == [before, after]
    server.run("verify")

    assert upgraded(laptop, "server", code=0)["server"]["state"] == "current"
    assert server.json("status")["daemon"]["pid"] == daemon["pid"]
    server.run("down")
    assert upgraded(laptop, "server", code=0)["server"]["state"] == "current"
    assert "peer add HOST" in upgraded(laptop, "caller", code=1)["caller"]["next_step"]
    assert "An agent may not" in Puppet(laptop).run("peer", "upgrade", code=4).err

    (server.folder / ".relayd/config.toml").write_text("[backup]\nkeep = 0\n")
    caller, far = laptop.run("doctor", "--fleet", "--json", code=1).json()["nodes"]
    assert not caller["checked"] and far["checked"]
    assert "config" in [check["area"] for check in far["checks"] if check["faults"]]

    Path(server.command[0]).write_text("#!/bin/sh\necho relayd 0.10.0\n")
    assert "newer" in upgraded(laptop, "server", code=1)["server"]["error"]
