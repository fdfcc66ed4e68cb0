import os
import sys
import uuid

import msgspec
import pytest

from relayd.seats import bindings
from tests.support.processes import eventually
from tests.support.puppet import Puppet


@pytest.fixture
def project(solo):
    folder = solo.folder / "shop"
    (folder / "src").mkdir(parents=True)
    solo.run("team", "create", "shop", "--project", folder)
    return folder


def started(machine, **how):
    agent = Puppet(machine, **how)
    agent.greeting = agent.hook("SessionStart", source="startup")
    return agent


def test_a_bound_agent_is_its_seat_and_no_other(solo):
    solo.as_person("send", "bob", "hello")
    person = solo.json("history")[0]["from"]
    agent = Puppet(solo)
    agent.run("send", "bob", "who am I?", code=4)
    agent.run("seat", "claim", "alice")
    assert agent.json("whoami")["pid"] == agent.pid
    agent.run("send", "bob", "mine")
    for forged in ("bob", person, "nobody"):
        agent.run("send", "bob", "forged", "--as", forged, code=4)
    agent.run("seat", "release", "alice")
    assert [(m["from"], m["body"]) for m in solo.json("history")][1:] == [("alice", "mine")]
    assert solo.seats()["alice"]["state"] == "offline"


@pytest.mark.quick
def test_a_second_live_claim_is_refused_and_a_takeover_fences_the_first(solo):
    old, new = Puppet(solo), Puppet(solo)
    old.run("seat", "claim", "alice")
    assert str(old.pid) in new.run("seat", "claim", "alice", code=4).err
    solo.run("inbox", "--as", "alice", code=4)
    new.run("seat", "claim", "alice", "--takeover")
    solo.send("bob", "alice", "for the new one")
    old.run("inbox", code=4)
    old.run("seat", "release", "alice", code=4)
    assert "for the new one" not in old.hook("Stop") + old.hook("UserPromptSubmit")
    assert [message["body"] for message in new.json("inbox")] == ["for the new one"]
    new.exit()
    old.run("seat", "claim", "alice", code=4)


def test_an_agent_gets_its_seat_from_its_project_or_its_name(solo, project):
    first = started(solo, cwd=project / "src")
    assert "You are claude of the team shop" in first.greeting
    second = started(solo, cwd=project)
    assert "You are claude-2 of" in second.greeting
    named = started(solo, cwd=project, env={"RELAYD_SEAT": "Reviewer"})
    flagged = started(solo, cwd=project, flags=["--name", "Doc writer"])
    assert [each.json("whoami")["seat"] for each in (named, flagged)] == ["reviewer", "doc-writer"]
    stranger = started(solo)
    solo.send("bob", "claude", "secret")
    assert stranger.greeting == stranger.hook("Stop") == second.hook("Stop") == ""
    assert solo.seats()["claude"]["unnoticed"] == 1


def test_clear_and_resume_keep_the_seat_and_a_conversation_gets_its_own_back(solo, project):
    agent = started(solo, cwd=project)
    generation = agent.json("whoami")["generation"]
    agent.session = cleared = str(uuid.uuid4())
    agent.hook("SessionStart", source="clear")
    assert agent.json("whoami")["generation"] == generation
    agent.exit()

    resumed = Puppet(solo)
    resumed.session = cleared
    assert "You are claude" in resumed.hook("SessionStart", source="resume")
    resumed.exit()
    started(solo, cwd=project).exit()
    late = Puppet(solo, cwd=project)
    late.session = cleared
    assert "You are claude of" in late.hook("SessionStart", source="resume")


def test_an_agent_that_another_runs_does_not_take_or_hear_its_seat(solo, project):
    agent = started(solo, cwd=project)
    solo.send("bob", "claude", "for the outer one")
    helper = solo.folder / "claude"
    helper.write_text('for e in SessionStart Stop; do echo \'{"session_id":"x"}\' | "$@" $e; done')
    assert agent.call(["sh", str(helper), *solo.command, "hook", "claude"]).out == ""
    assert "for the outer one" in agent.hook("Stop")


def test_run_binds_any_command_until_it_ends(solo):
    script = 'relayd whoami --json; echo "$RELAYD_SEAT"; exit 7'
    identity, name = solo.run("run", "--name", "new", "--", "sh", "-c", script, code=7).out.split(
        "\n"
    )[:2]
    assert (msgspec.json.decode(identity)["bound"], name) == (True, "new")
    assert solo.seats()["new"]["state"] == "offline"
    solo.run("run", "--name", "new", "--", "no-such-program", code=3)
    wrapper = [*solo.command, "run", "--name", "wrapped", "--", "sh", "-c", '"$@"; exit', "sh"]
    assert "You are wrapped" in started(solo, launcher=wrapper).greeting


@pytest.mark.quick
def test_an_agent_at_a_terminal_is_not_a_person(solo):
    script = "import pty, sys, os; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
    agent = Puppet(solo, harness="opencode")
    assert agent.call([sys.executable, "-c", script, *solo.command, "send", "bob", "x"]).code == 4


def test_a_reused_pid_is_collected_and_one_that_cannot_be_judged_is_kept(solo):
    for name, change in {"alice": {"started": 1.0}, "bob": {"namespace": "another"}}.items():
        solo.run("seat", "claim", name, "--pid", str(Puppet(solo).pid))
        with solo.open() as node:
            (held,) = [each for each in bindings.active(node) if each.seat == name]
            process = msgspec.structs.replace(held.process, **change)
            bindings.change(node, held.generation, process=process)
    solo.run("up")
    with solo.open() as node:
        eventually(lambda: [each.seat for each in bindings.active(node)] == ["bob"])
    seats = solo.seats()
    assert (seats["alice"]["state"], seats["bob"]["state"]) == ("offline", "broken")
    assert "unverified" in solo.run("status", "--check", code=1).out
    Puppet(solo).run("seat", "claim", "bob", code=4)
    solo.run("seat", "claim", "x", "--pid", str(2**22 + os.getpid()), code=3)


def test_one_name_claimed_on_both_sides_of_a_partition(fleet):
    machines = fleet.line(a="alice", b="bob")
    machines[1].run("down")
    agents = [Puppet(machine) for machine in machines]
    for agent, sender in zip(agents, ("alice", "bob"), strict=True):
        agent.run("seat", "claim", "builder")
        agent.machine.send(sender, "builder", f"from {sender}")
    machines[1].run("up")
    eventually(lambda: sum(agent.json("whoami")["unread"] for agent in agents) == 3)
    winner, loser = sorted(agents, key=lambda agent: agent.json("whoami")["seat"])
    assert loser.json("whoami")["seat"] == f"builder@{loser.machine.name}"
    assert len(winner.json("inbox")) == 1
    mail, told = loser.json("inbox")
    assert mail["body"].startswith("from ") and winner.machine.name in told["subject"]
