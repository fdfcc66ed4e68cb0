"""A node of format 1 lets a late claim win, so newer nodes say the result again for it."""

from relayd.tasks.history import TaskHistory
from tests.support.processes import eventually
from tests.support.releases import machine_running, released


def test_two_new_nodes_correct_an_old_nodes_late_claims(fleet):
    hub, new = fleet.line(hub="alice", new="bob")
    old = machine_running(fleet, "old", released("0.1.0"))
    old.join(hub)
    old.run("seat", "add", "late")
    hub.env["RELAYD_SEAT"], old.env["RELAYD_SEAT"] = "alice", "late"
    moves = {"done": ["done"], "backlog": ["block", "release", "shelve"]}
    tasks = {hub.json("task", "add", state)["id"]: state for state in moves}

    def states(machine):
        return {task: machine.json("task", "show", task)["state"] for task in tasks}

    eventually(lambda: len(old.json("task", "list")) == len(tasks), "the tasks")
    old.run("down")
    for task, state in tasks.items():
        hub.run("task", "note", task, "This puts the late claim first in the task's order.")
        for move in ("claim", *moves[state]):
            hub.run("task", move, task)
        old.run("task", "claim", task)
    assert set(states(old).values()) == {"active"}
    old.run("up")

    def told():
        return [m["subject"] for m in old.json("history") if "late" in m["to"]]

    wanted = {f"Your claim on the task {task[:12]} does not stand" for task in tasks}
    eventually(lambda: wanted <= set(told()) and states(old) == tasks, "the corrections")
    fleet.settle([hub, new])
    assert sorted(told()) == sorted(wanted)
    assert states(hub) == states(new) == tasks
    with hub.open() as node:
        for task in tasks:
            steps = TaskHistory(node, bytes.fromhex(task)).stored
            said = [(step.node, step.change.move) for step in steps if step.change.restates]
            assert said and len(said) == len(set(said))

    done = next(iter(tasks))
    old.run("task", "reopen", done)
    old.run("task", "claim", done)
    eventually(lambda: new.json("task", "show", done)["owner"] == "late", "the new claim")


def test_an_old_node_is_told_that_its_finished_work_stands(fleet):
    (new,) = fleet.line(new="late")
    old = machine_running(fleet, "old", released("0.1.0"))
    old.join(new)
    old.run("seat", "add", "alice")
    new.env["RELAYD_SEAT"], old.env["RELAYD_SEAT"] = "late", "alice"
    task = old.json("task", "add", "Ship it")["id"]
    eventually(lambda: new.json("task", "list"), "the task")
    new.run("down")
    old.run("task", "note", task, "This puts the late claim first in the task's order.")
    for move in ("claim", "done"):
        old.run("task", move, task)
    new.run("task", "claim", task)
    new.run("up")
    stands = f"Your done on the task {task[:12]} stands"
    eventually(lambda: [m["subject"] for m in old.json("history")].count(stands) == 1, "the news")
