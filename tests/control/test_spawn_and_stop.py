import shlex
from pathlib import Path

import psutil
import pytest

from relayd.seats import bindings
from relayd.system.process_tree import process_at
from relayd.teams.directory import find_team
from tests.support.control import Site, new_name
from tests.support.processes import eventually, program
from tests.support.puppet import Puppet

CONFIG = """
[agent.sleeper]
argv = ["sh", "-c", 'echo "$GREETING from $RELAYD_SEAT in $PWD"; exec sleep 300']
env = { GREETING = "hello; $(you)" }
capabilities = ["review"]
[agent.quitter]
argv = ["sh", "-c", "echo no licence; exit 3"]
[agent.deaf]
argv = ["sh", "-c", "trap '' HUP TERM; sleep 300 & echo $$ $! >pids; wait"]
[agent.stubborn]
argv = ["sh", "-c", "trap '' TERM; echo ready; exec sleep 300"]
"""


@pytest.fixture
def desk(desk):
    Path(desk.machine.home.config).write_text(CONFIG)
    return desk


def holder(desk, seat):
    with desk.machine.open() as node:
        found = bindings.holder(node, find_team(node, "shop").id, seat)
    return found and found.process.pid


def facts(result):
    return result["process_gone"], result["pane_gone"], result["binding_released"]


def test_a_spawned_agent_has_its_definition_outlives_the_daemon_and_stops(desk):
    seat = new_name()
    desk.rule("allow", "*")
    pid = desk.json("spawn", "Sleeper", "--name", seat, "--project", "shop")["pid"]
    assert desk.machine.seats()[seat]["tags"] == ["review"]
    assert psutil.Process(pid).cwd() == str(desk.project)
    assert "not known to have ended" in desk.run("spawn", "sleeper", "--name", seat, code=4).err
    desk.run("down")
    desk.run("up")
    assert desk.run("peek", seat).out.startswith(f"hello; $(you) from {seat} in")
    assert holder(desk, seat) == pid
    assert facts(desk.json("stop", seat)) == (True, True, True)
    assert "No agent is running" in desk.run("stop", seat, code=4).err
    assert desk.json("spawn", "sleeper", "--name", seat)["pid"] == holder(desk, seat) != pid


def test_what_cannot_start_says_why_and_holds_no_seat(desk):
    seat = new_name()
    desk.rule("allow", "spawn")
    assert "sleeper" in desk.run("spawn", "sleper", "--name", seat, code=3).err
    desk.run("spawn", "sh -c id", "--name", seat, code=2)
    unknown = desk.run("spawn", "sleeper", "--name", seat, "--project", desk.machine.folder, code=3)
    assert "no project" in unknown.err
    assert "no licence" in desk.run("spawn", "quitter", "--name", seat, code=1).err
    assert holder(desk, seat) is None
    assert desk.story(seat) == [("spawn", "allowed", "failed")] * 3


def with_tmux_that(solo, does):
    """Start the daemon with a tmux that runs this line of shell before the real one."""
    wrapper = solo.folder / "bin" / "tmux"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\n{does}\nexec {shlex.quote(program("tmux"))} "$@"\n')
    wrapper.chmod(0o755)
    solo.env |= {"PATH": f"{wrapper.parent}:{solo.env['PATH']}", "RELAYD_SEAT": "alice"}
    Path(solo.home.config).write_text(CONFIG)
    solo.run("team", "create", "shop", "--project", solo.folder)
    Site(solo).rule("allow", "spawn")
    solo.run("up")


def test_a_tmux_that_is_too_old_starts_nothing_and_doctor_says_so(solo):
    with_tmux_that(solo, '[ "$1" = -V ] && echo tmux 3.1c && exit')
    assert "tmux 3.2 or later" in solo.run("spawn", "deaf", "--name", "new", code=4).err
    assert "new" not in solo.seats()
    assert "this is tmux 3.1c" in solo.run("doctor", code=None).out


def test_a_spawn_that_fails_midway_leaves_nothing_running(solo):
    with_tmux_that(solo, 'case "$*" in *set-hook*) echo no hooks >&2; exit 1; esac')
    assert "no hooks" in solo.run("spawn", "deaf", "--name", "new", code=4).err
    left = [process_at(int(pid)) for pid in (solo.folder / "pids").read_text().split()]
    eventually(lambda: all(each is None or each.liveness() == "dead" for each in left))
    assert holder(Site(solo), "new") is None


def test_of_two_spawns_of_one_name_one_runs(desk):
    seat = new_name()
    desk.rule("allow", "spawn")
    both = [desk.start("spawn", "sleeper", "--name", seat, "--json") for _ in range(2)]
    won, lost = sorted((each.finish() for each in both), key=lambda result: result.code)
    assert (won.code, lost.code) == (0, 4)
    assert holder(desk, seat) == won.json()["pid"]


def test_an_agent_that_ignores_the_signal_keeps_its_seat_until_it_is_forced(desk):
    seat = new_name()
    desk.rule("allow", "*")
    pid = desk.json("spawn", "stubborn", "--name", seat)["pid"]
    eventually(lambda: "ready" in desk.run("peek", seat).out)
    result = desk.json("stop", seat, "--timeout", "1", code=1)
    assert result["outcome"] == "unconfirmed" and facts(result) == (False, False, False)
    assert holder(desk, seat) == pid
    desk.run("spawn", "sleeper", "--name", seat, code=4)
    assert facts(desk.json("stop", seat, "--force")) == (True, True, True)
    assert holder(desk, seat) is None


def test_an_agent_needs_no_rule_to_stop_what_it_spawned_and_a_person_needs_none(desk):
    del desk.machine.env["RELAYD_SEAT"]
    lead, child, other = Puppet(desk.machine), new_name(), desk.agent().seat
    lead.run("seat", "claim", "lead")
    lead.run("spawn", "sleeper", "--name", child, code=4)
    desk.rule("allow", "spawn", "lead@desk")
    lead.run("spawn", "sleeper", "--name", child)
    lead.run("stop", other, code=4)
    lead.run("peek", child, code=4)
    desk.run("stop", child, "--as", "boss", code=4)
    assert lead.json("stop", child)["outcome"] == "stopped"
    assert "process gone: yes" in desk.machine.as_person("stop", other).out
