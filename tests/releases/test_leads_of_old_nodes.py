"""Leads are told across releases, whichever side runs format 1."""

import os
import signal
from pathlib import Path

from tests.support.control import reaches
from tests.support.processes import eventually
from tests.support.releases import machine_running, released


def test_a_lead_hears_once_whichever_node_is_old(fleet):
    hub, bystander = fleet.line(hub="alice", new="bob")
    old = machine_running(fleet, "old", released("0.1.0"))
    old.join(hub)
    old.run("seat", "add", "olga")
    hub.env["RELAYD_SEAT"], old.env["RELAYD_SEAT"] = "alice", "olga"
    for_old, for_new = (each.json("task", "add", each.name)["id"] for each in (hub, old))
    for worker, task in ((old, for_old), (hub, for_new)):
        eventually(lambda worker=worker: len(worker.json("task", "list")) == 2, "the tasks")
        worker.run("task", "claim", task)
        worker.run("task", "done", task)

    def told():
        return sorted((*m["to"], m["subject"]) for m in old.json("history"))

    wanted = [
        ("alice", f"The task {for_old[:12]} is done: hub"),
        ("olga", f"The task {for_new[:12]} is done: old"),
    ]
    eventually(lambda: told() == wanted, "both leads to be told")
    hub.run("rebuild")
    fleet.settle([hub, bystander])
    assert told() == wanted
    assert old.json("task", "show", for_new)["state"] == "done"

    Path(old.home.config).write_text('[agent.sleeper]\nargv = ["sleep", "300"]\n')
    old.run("team", "create", "shop", "--project", old.folder)
    old.as_person("policy", "add", "allow", "--op", "spawn", "--from", "bob@new")
    task = hub.json("task", "add", "third")["id"]
    reaches(bystander, old)
    where = ("--node", "old", "--name", "zed", "--task", task, "--as", "bob")
    os.kill(bystander.json("spawn", "sleeper", *where)["pid"], signal.SIGKILL)
    lost = f"The task {task[:12]} was abandoned: third"
    eventually(lambda: [to for to, news in told() if news == lost] == ["alice", "bob"], "the news")
