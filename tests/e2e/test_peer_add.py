import shlex
import subprocess

import pytest

from relayd.common.limits import MAX_BODY_BYTES
from tests.support.fleet import RELAYD
from tests.support.processes import eventually, program
from tests.support.sshd import Sshd, forget_logins, make_key
from tests.support.wheel import ROOT

pytestmark = pytest.mark.long


def server_with(fleet, command, noise="", **how):
    """relayd is where `uv tool` and pipx put it, which is not on the login's PATH."""
    server = fleet.machine("server", command=[str(command)], **how)
    (server.folder / ".local/bin").mkdir(parents=True)
    (server.folder / ".local/bin/relayd").symlink_to(command)
    return server, Sshd(server, noise)


def test_the_installed_wheel_carries_mail_over_openssh(fleet, installed):
    laptop = fleet.machine("laptop", command=[str(installed)])
    noise = "echo Welcome; printf 'no newline'; echo a warning >&2"
    server, sshd = server_with(fleet, installed, noise, init=False)
    laptop.run("team", "create", "shop")
    laptop.run("seat", "add", "alice")
    added = laptop.json("peer", "add", "server", "--ssh", sshd.ssh, "--name", "far")
    assert (added["peer"], added["state"]) == ("far", "up")
    server.run("seat", "add", "bob")
    laptop.run("sync")

    log = subprocess.run(["git", "log", "-p"], cwd=ROOT, capture_output=True, check=True).stdout
    body = log[:MAX_BODY_BYTES].decode(errors="ignore").encode()
    sent = laptop.json("send", "bob", "--as", "alice", stdin=body)["id"]
    server.run("wait", "--as", "bob", "--timeout", "30")
    assert server.run("read", sent, "--raw", "--as", "bob").stdout == body
    server.send("bob", "alice", "got it", "--reply-to", sent)
    laptop.run("wait", "--as", "alice", "--timeout", "30")
    assert laptop.json("inbox", "--as", "alice")[0]["reply_to"] == sent
    eventually(lambda: laptop.receipts(sent) == {"bob": "read"})

    server.run("down")
    later = laptop.send("alice", "bob", "while you were down")
    assert laptop.receipts(later) == {"bob": "stored"}
    server.run("up")
    eventually(lambda: laptop.receipts(later) == {"bob": "replicated"})
    assert [m["body"] for m in server.json("inbox", "--as", "bob")] == ["while you were down"]


def test_a_laptop_joins_the_servers_team_and_may_repeat_that(fleet):
    laptop = fleet.machine("laptop")
    server, sshd = server_with(fleet, RELAYD)
    add = ("peer", "add", "server", "--ssh", "ssh -F ssh_config")
    assert "team create" in laptop.run(*add, cwd=sshd.folder, code=3).err
    server.run("team", "create", "shop")
    server.run("seat", "add", "bob")
    forget_logins(laptop)
    before = sshd.connections()
    laptop.run(*add, cwd=sshd.folder)
    assert sshd.connections() == before + 3  # the set-up, the proof and the link
    laptop.run(*add, cwd=sshd.folder)
    assert sshd.connections() == before + 4
    assert laptop.seats()["bob"]["state"] == "not_here"
    assert [link["peer"] for link in laptop.json("peer", "list")] == ["server"]


def test_two_teams_of_one_name_are_not_mixed_up(fleet):
    laptop = fleet.machine("laptop")
    server, sshd = server_with(fleet, RELAYD)
    for machine in (laptop, server):
        machine.run("team", "create", "shop")
    add = ("peer", "add", "server", "--ssh", sshd.ssh)
    assert "team rename shop old" in laptop.run(*add, code=4).err
    laptop.run("team", "rename", "shop", "old")
    laptop.run(*add, "--team", "shop")
    assert [team["name"] for team in server.json("team", "list")] == ["shop"]


def test_a_missing_relayd_gets_the_option_that_installs_it(fleet, solo):
    sshd = Sshd(fleet.machine("server", init=False))
    refusal = solo.run("peer", "add", "server", "--ssh", sshd.ssh, code=3).err
    assert "not installed on server" in refusal and "--install" in refusal
    solo.run("peer", "add", "server", "--ssh", sshd.ssh, "--remote-relayd", shlex.quote(RELAYD))


def test_a_changed_host_key_is_refused_and_nothing_is_kept(fleet, solo):
    _, sshd = server_with(fleet, RELAYD)
    address = sshd.known_hosts.read_text().split()[0]
    sshd.known_hosts.write_text(f"{address} {make_key(sshd.folder / 'other')}")
    refusal = solo.run("peer", "add", "server", "--ssh", sshd.ssh, code=4).err
    assert "Host key verification failed" in refusal and "ssh-keygen -R" in refusal
    assert solo.json("peer", "list") == []
    assert len(solo.json("status")["teams"][0]["nodes"]) == 1


def test_a_dedicated_key_outlives_the_agent_and_runs_only_the_tunnel(fleet, solo):
    server, sshd = server_with(fleet, RELAYD)
    sshd.use_key(sshd.folder / "no-such-key")
    socket = solo.folder / "agent"
    agent = solo.spawn([program("ssh-agent"), "-D", "-a", socket])
    eventually(socket.exists)
    with_agent = {"SSH_AUTH_SOCK": str(socket)}
    assert solo.spawn([program("ssh-add"), sshd.folder / "client"], with_agent).finish().code == 0
    add = ("peer", "add", "server", "--ssh", sshd.ssh)
    assert "--dedicated-key" in solo.run(*add, env=with_agent).err

    for _ in range(2):
        forget_logins(solo)
        solo.run(*add, "--dedicated-key", env=with_agent)
    assert sshd.authorized.read_text().count("restrict,command=") == 1
    agent.kill()
    solo.run("down")
    forget_logins(solo)
    server.run("seat", "add", "carol")
    solo.run("sync")
    assert "carol" in solo.seats()
    marker = server.folder / "marker"
    login = [*shlex.split(sshd.ssh), "-i", solo.home / "ssh_key", "server", f"touch {marker}"]
    assert b"relayd-tunnel" in solo.spawn(login).finish(b"").stdout
    assert not marker.exists()


@pytest.mark.parametrize("destination", ["-oProxyCommand=true", "two words", ""])
def test_what_is_no_destination_never_reaches_ssh(solo, destination):
    assert "not an SSH destination" in solo.run("peer", "add", "--", destination, code=2).err
