"""Tasks between two real daemons."""

import os
import signal
from contextlib import contextmanager

from relayd.daemon.record import running_daemon
from relayd.mail.messages import history
from relayd.seats.caller import Caller, identify
from relayd.seats.directory import Seats
from relayd.seats.health import read_health_reports
from relayd.tasks import claims, updates, views
from relayd.tasks.updates import Edit
from relayd.teams.directory import find_team
from tests.support.control import reaches
from tests.support.processes import eventually
from tests.tasks.test_commands import add, repository, seated
from tests.wake.test_waking import arm, woken


@contextmanager
def acting(machine, seat):
    with machine.open() as node:
        yield identify(node, Caller(seat=seat))


def look(machine, task):
    with machine.open() as node:
        return views.get(Seats(find_team(node, None)), task)


def told(machine):
    with machine.open() as node:
        mail = history(find_team(node, None), 0)
        return [(*each.to, each.subject) for each in mail if each.sender == "relayd"]


def test_the_work_outlives_the_agent(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    commit, task = repository(laptop.folder), add(laptop, "Fix the parser")
    alice = seated(laptop, "alice")
    reaches(laptop, server)
    claimed = alice.json("task", "next", "--confirm")
    assert (claimed["id"], claimed["owner"], claimed["provisional"]) == (task, "alice", False)
    alice.run("task", "note", task, "the lexer is fine")
    record = ("--state", "half done", "--next", "mend quoting", "--question", "tabs?")
    alice.run("task", "handover", task, *record, "--to", "bob")
    alice.exit()
    eventually(lambda: told(server), "bob to be told")
    bob = seated(server, "bob")
    assert all(part in bob.brief for part in (task[:12], "> Next: mend quoting", "1 unread"))
    given = bob.run("task", "next").out
    assert all(part in given for part in (f"> fix at {commit}", "> tabs?", "> the lexer is fine"))
    bob.run("task", "done", task)
    eventually(lambda: look(laptop, task).state == "done", "the laptop to hear")
    assert [s.by for s in look(laptop, task).history if s.what == "claim"] == ["alice", "bob"]


def test_both_sides_of_a_partition_come_to_agree(fleet):
    both = a, b = fleet.line(a="alice", b="bob")
    with acting(a, "alice") as alice:
        job, one, two = (updates.add(alice, Edit(title=title)).id for title in "j12")
    fleet.settle(both)
    b.kill_daemon()
    for machine, seat, first, second in ((a, "alice", one, two), (b, "bob", two, one)):
        with acting(machine, seat) as actor:
            assert claims.claim(actor, job).provisional
            updates.note(actor, job, f"{seat} was here")
            updates.change(actor, job, Edit(title=f"by {seat}"))
            updates.change(actor, first, Edit(after=[second]))
    b.run("up")
    eventually(lambda: len(told(a)) == len(told(b)) == 3, "three losers to be told")
    fleet.settle(both)
    assert all(look(a, task) == look(b, task) for task in (job, one, two))
    shown, other = look(a, job), {"alice": "bob", "bob": "alice"}
    assert not shown.provisional
    assert {step.note for step in shown.history} >= {"alice was here", "bob was here"}
    overruled = other[shown.title.removeprefix("by ")]
    assert {"title": f"by {overruled}"} in [step.overruled for step in shown.history]
    assert len(look(a, one).after + look(a, two).after) == 1
    assert {(to, subject.partition(" on ")[0]) for to, subject in told(a)} == {
        (other[shown.owner], "Your claim"),
        (overruled, "Your edit of its title"),
        ("bob" if look(a, one).after else "alice", "Your dependency"),
    }


def test_a_silent_node_confirms_nothing_and_its_holder_keeps_the_task(fleet):
    both = a, b = fleet.line(a="alice", b="bob")
    theirs, ours = add(a, "theirs"), add(a, "ours")
    fleet.settle(both)
    bob = seated(b, "bob")
    bob.run("task", "claim", theirs, "--confirm")
    fleet.settle(both)
    reaches(a, b)
    os.kill(running_daemon(b.home).pid, signal.SIGSTOP)
    claim = ("task", "claim", ours, "--as", "alice", "--confirm")
    assert "b has not seen" in a.run(*claim, "--timeout", "0.2", code=5).err
    b.kill_daemon()
    bob.exit()
    assert "provisional" in a.run(*claim).err
    assert "held by bob" in a.run("task", "claim", theirs, "--as", "alice", code=4).err
    b.run("up")
    eventually(lambda: look(a, theirs).state == "ready", "bob's own node to free it")
    eventually(lambda: not look(a, ours).provisional, "the claim to be seen")


def test_a_ready_task_wakes_its_assignee_or_one_idle_holder_of_its_tag(fleet):
    both = a, b = fleet.line(a="ann", b="bo")
    b.run("seat", "add", "al", "--tag", "qa")  # it comes first by name, but has no agent
    logs = {}
    for machine, name in ((a, "ann"), (b, "bo")):
        machine.run("seat", "tag", name, "qa")
        logs[name] = arm(seated(machine, name), name)

    def idle_seats(machine):
        words = [
            word for team in read_health_reports(machine.home).values() for word in team.values()
        ]
        return sum(seat.presence == "idle" for word in words for seat in word.seats.values())

    eventually(lambda: [*map(idle_seats, both)] == [2, 2], "each node to know who is idle")
    tagged = add(b, "for anyone of qa", "--tag", "qa")
    assigned = add(b, "for bo", "--assignee", "bo", "--after", tagged)
    assert tagged[:12] in woken(logs["ann"])
    b.run("task", "done", tagged, "--as", "al")
    assert assigned[:12] in woken(logs["bo"])
    fleet.settle(both)
    assert [to for to, _ in told(a)] == ["ann", "bo"]
