"""Links over a real OpenSSH: how often they log in, and what they say when they cannot."""

import getpass
import shlex

import pytest

from relayd_sync.transport.openssh import plan_login
from tests.e2e.test_peer_add import server_with
from tests.support.fleet import RELAYD
from tests.support.processes import eventually, free_address, program
from tests.support.sshd import Sshd, forget_logins, make_key

pytestmark = pytest.mark.long


def link_of(machine):
    (link,) = machine.json("peer", "list")
    return link


def dial_again(machine):
    machine.run("down")
    forget_logins(machine)
    (link,) = machine.json("sync")["links"]
    return link


def behind_a_jump_host(fleet, sshd):
    jump = Sshd(fleet.machine("jump", init=False))
    sshd.configure(
        "LogLevel QUIET\nHost server\nProxyJump jump\n"
        + jump.config.read_text().replace("Host server", "Host jump")
    )
    return jump


def test_restarts_and_syncs_share_one_limit(fleet, solo):
    _, sshd = server_with(fleet, RELAYD)
    solo.run("peer", "add", "server", "--ssh", sshd.ssh)
    solo.run("down")
    assert "In sync" in solo.run("sync", "--timeout", "20").out
    assert "before the next SSH login" in solo.run("sync", "--timeout", "2").err
    solo.run("up")
    eventually(lambda: "before the next SSH login" in (link_of(solo)["error"] or ""))
    assert sshd.connections() == 4
    assert solo.json("status")["problems"] == []


def test_the_tunnel_waits_for_its_daemon(fleet, solo):
    server, sshd = server_with(fleet, RELAYD)
    solo.run("peer", "add", "server", "--ssh", sshd.ssh)
    forget_logins(solo)
    server.run("down")
    assert "The daemon on server is down" in solo.run("sync").err
    logins = sshd.connections()
    assert "relayd up" in solo.run("sync").err
    assert link_of(solo)["state"] == "away" and solo.json("status")["problems"] == []
    server.run("up")
    assert "In sync with server" in solo.run("sync").out
    assert sshd.connections() == logins


@pytest.mark.parametrize("request_", ["", "{}", "[" * 100_000], ids=len)
def test_a_pairing_request_that_cannot_be_read_gets_an_answer(solo, request_):
    assert "The request cannot be read" in solo.run("pair", stdin=request_).out


def test_a_tunnel_that_gets_no_answer_does_not_wait(solo):
    assert "is down" in solo.run("tunnel", code=None).err


def test_each_refusal_has_its_own_step_however_quiet_ssh_is(fleet, solo):
    server, sshd = server_with(fleet, RELAYD)
    sshd.configure("LogLevel QUIET")
    solo.run("peer", "add", "server", "--ssh", f"{sshd.ssh} -q")
    address = sshd.known_hosts.read_text().split()[0]
    for path, content, cause, step in [
        (sshd.authorized, "", "Permission denied", "authorized_keys"),
        (sshd.known_hosts, "", "Host key verification", "not in known_hosts"),
        (sshd.known_hosts, f"{address} {make_key(sshd.folder / 'new')}", "changed", "keygen -R"),
        (sshd.config, "Colour blue\n", "configuration option", "configuration file"),
    ]:
        before = path.read_text()
        path.write_text(content)
        link = dial_again(solo)
        assert link["state"] == "refused" and cause in link["error"] and step in link["next_step"]
        assert ("--dedicated-key" in link["next_step"]) == (path == sshd.authorized)
        path.write_text(before)

    (server.folder / ".local/bin/relayd").unlink()
    link = dial_again(solo)
    assert link["state"] == "refused" and "relayd is missing" in link["next_step"]


def test_a_wrong_port_is_a_problem_while_the_node_is_reached_another_way(fleet):
    hub, laptop = fleet.line(hub="alice", laptop="bob")
    server, sshd = server_with(fleet, RELAYD)
    server.join(hub)
    fleet.settle([hub, laptop, server])
    laptop.run("peer", "add", "server", "--ssh", sshd.ssh)
    sshd.configure(f"Port {free_address().split(':')[1]}")
    laptop.run("down")
    laptop.run("up")

    def problems():
        laptop.run("sync", "--timeout", "20")
        forget_logins(laptop)
        return laptop.json("status")["problems"]

    (problem,) = eventually(problems)
    assert "another way" in problem["what"] and "port" in problem["fix"]
    server.run("down")
    eventually(lambda: not laptop.json("status")["problems"], "a node that is away to be calm")


def test_the_proof_is_true_of_a_jump_host(fleet, solo):
    _, sshd = server_with(fleet, RELAYD)
    jump = behind_a_jump_host(fleet, sshd)
    socket, key = solo.folder / "agent", jump.folder / "client"
    solo.spawn([program("ssh-agent"), "-D", "-a", socket])
    eventually(socket.exists)
    with_agent = {"SSH_AUTH_SOCK": str(socket)}
    assert solo.spawn([program("ssh-add"), key], with_agent).finish().code == 0
    hidden = key.rename(key.with_name("hidden"))
    add = ("peer", "add", "server", "--ssh", sshd.ssh)

    assert "jump host refused" in solo.run(*add, "--dedicated-key", env=with_agent, code=4).err
    assert solo.json("peer", "list") == []
    forget_logins(solo)
    assert "the jump host needs it" in solo.run(*add, env=with_agent).err
    link = dial_again(solo)
    assert link["state"] == "refused" and "jump host" in link["next_step"]
    hidden.rename(key)
    assert dial_again(solo)["state"] == "up"


@pytest.mark.parametrize("route", ["-J", "ProxyCommand"])
def test_every_hop_is_counted_and_reached(fleet, solo, route):
    sshd = Sshd(solo)
    ssh = shlex.split(sshd.ssh)
    hop = f"{getpass.getuser()}@server:{sshd.port}"
    way = ["-J", f"{hop},{hop}"]
    if route == "ProxyCommand":
        way = ["-o", f"ProxyCommand={sshd.ssh} -J {hop} -W %h:%p server"]
    login = plan_login([*ssh, *way, "server", "echo 100% there"])
    assert login.hosts == (f"127.0.0.1:{sshd.port}",) * 3
    assert solo.spawn(login.argv).finish().stdout == b"100% there\n"
    assert sshd.connections() == 3


def test_a_login_that_waits_shows_its_banner_and_times_out(fleet, solo, monkeypatch):
    from relayd.links import ssh_session
    from relayd_auth.errors import Refused
    from relayd_sync.transport.login_limit import LoginLimiter

    server = fleet.machine("server", init=False)
    banner = server.folder / "banner"
    banner.write_text("To authenticate, visit: https://login.example/a/1\n")
    sshd = Sshd(server, settings=f"Banner {banner}\nForceCommand cat >/dev/null\n")
    sshd.configure("LogLevel QUIET")
    monkeypatch.setattr(ssh_session, "_TIMEOUT_S", 4)
    monkeypatch.setattr(ssh_session, "_TIMEOUT_AT_A_TERMINAL_S", 4)
    shown = []
    with solo.open() as node:
        login = ssh_session.SshSession(
            shlex.split(sshd.ssh), (), "server", LoginLimiter(node), shown.append
        )
        with pytest.raises(Refused, match=r"timed out.*https://login\.example/a/1"):
            login.ask("true", b"")
        login.close()
    assert shown == [banner.read_text().strip()]
