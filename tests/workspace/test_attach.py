import os
import shlex

import pytest

from relayd.daemon.record import running_daemon
from tests.support.control import Site
from tests.support.fleet import RELAYD
from tests.support.processes import eventually
from tests.support.sshd import Sshd, forget_logins
from tests.support.workspace import Person, agents_tmux, define_agents

_PANES = ("list-panes", "-aF", "#{pane_id} #{pane_width}x#{pane_height}")


@pytest.fixture
def site(fleet):
    made = Site(fleet.machine("desk"))
    define_agents(made.machine)
    (made.machine.folder / "shop").mkdir()
    made.run("team", "create", "shop", "--project", "shop")
    with made.tmux:
        yield made


def test_agents_outlive_the_daemons_group_and_exits_are_noted_while_it_is_down(site):
    machine = site.machine
    for name in ("home", "work"):
        site.run("up", env={"TMUX_TMPDIR": str(machine.folder / name)})
        machine.as_person("spawn", name, "--name", name)
        os.killpg(os.getpgid(running_daemon(machine.home).pid), 9)
        eventually(lambda: running_daemon(machine.home) is None)
    before = agents_tmux(machine, *_PANES)
    assert len(before.splitlines()) == 2

    person = Person(site.tmux)
    site.tmux.open("cat")
    person.enter("relayd arrange")
    person.sees("home is account-home", "work is account-work")
    person.hang_up()
    eventually(lambda: agents_tmux(machine, *_PANES) == before, "the panes to be as they were")

    person = Person(site.tmux)
    person.enter("relayd attach WORK; echo left with $?")
    person.sees("work is account-work")
    person.enter("exit 7")
    person.sees("left with 0")
    home, work = site.json("seat", "history")
    assert (home["ended"], work["ended"], work["exit_status"]) == (None, "exited", 7)
    assert work["started_at"] < work["ended_at"]
    site.run("up")
    assert site.json("seat", "history", "work") == [work]
    assert "exited with 7" in site.run("seat", "history").out
    assert "No agent is running" in machine.as_person("attach", "work", code=3).err


def test_an_agent_in_the_users_own_tmux_is_verified_and_its_session_is_left_alone(site):
    agent = site.agent("builder")
    person = Person(site.tmux)
    before = site.tmux(*_PANES)
    person.enter("relayd attach builder; echo left with $?")
    person.sees("? for shortcuts", "builder@desk")
    person.enter("hello")
    eventually(lambda: agent.submitted == ["hello"])
    person.press("C-\\")
    person.sees("left with 0")
    assert site.tmux(*_PANES) == before

    site.tmux("join-pane", "-d", "-s", agent.pane, "-t", person.pane)
    person.enter("relayd attach builder")
    person.sees("is in this window")
    assert site.tmux.show(agent.pane, "pane_active") == "1"


def test_attach_and_arrange_reach_another_machine_over_openssh(site, fleet):
    server = fleet.machine("server")
    define_agents(server)
    (server.folder / ".local/bin").mkdir(parents=True)
    (server.folder / ".local/bin/relayd").symlink_to(RELAYD)
    sshd = Sshd(server)
    sshd.config.write_text(sshd.config.read_text() + "RemoteCommand echo not this\n")
    site.run("peer", "add", "server", "--ssh", sshd.ssh)
    forget_logins(site.machine)
    server.run("team", "rename", "shop", "store")
    server.run("team", "create", "store", "--project", ".local")
    server.as_person("spawn", "work", "--name", "far")
    site.machine.as_person("spawn", "home", "--name", "near")
    eventually(lambda: site.machine.seats().get("far", {}).get("last_state") == "here")
    before = agents_tmux(server, *_PANES)

    person = Person(site.tmux)
    site.tmux.open("cat")
    person.enter("relayd arrange")
    person.sees("far is account-work", "near is account-home", "far@server")
    person.enter("over ssh")
    person.sees("heard OVER SSH")
    person.hang_up()
    eventually(lambda: agents_tmux(server, *_PANES) == before, "the pane to be as it was")

    person = Person(site.tmux)
    person.enter("relayd attach far; echo left with $?")
    person.sees("heard OVER SSH")
    person.press("C-\\")
    person.sees("left with 0")

    site.run("peer", "remove", "server")
    assert "--ssh USER@HOST" in site.machine.as_person("attach", "far", code=3).err
    login = shlex.quote(shlex.join(["-F", str(sshd.config), "server"]))
    person.enter(f"clear; relayd attach far --ssh {login}")
    person.sees("heard OVER SSH", "far@server")
