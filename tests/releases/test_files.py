"""Files wait for a node of format 1, whose mail goes on, and arrive once it is upgraded."""

from tests.files.test_keeping import attach, receipt, stored
from tests.support.processes import eventually
from tests.support.releases import machine_running


def test_files_are_kept_until_an_old_node_is_upgraded(fleet, release, upgrade):
    (new,) = fleet.line(new="alice")
    old = machine_running(fleet, "old", release)
    old.join(new)
    old.run("seat", "add", "olga")
    eventually(lambda: "olga" in new.seats(), "the old node's seat")
    message = new.send("alice", "olga", "look", *attach(new, "shot.png", 10))
    task = new.json("task", "add", "job", "--assignee", "olga", "--as", "alice")["id"]
    new.run("task", "note", task, "so far", "--as", "alice", *attach(new, "run.log", 20))
    plain = new.send("alice", "olga", "plain")
    eventually(lambda: receipt(new, plain) == ("replicated", []), "plain mail")

    assert old.receipts(message) == {"olga": "replicated"}
    assert receipt(new, message) == ("stored", ["shot.png"])
    assert "Attached: shot.png" in old.bodies()[0]
    assert "Attached: run.log" in old.run("task", "show", task).out
    assert new.json("file", "prune", "--all")["waiting_for"] == ["old"]
    eventually(lambda: "old cannot carry files" in new.run("status").out, "the node to be named")
    assert old.json("status")["problems"] == []

    upgrade.install(old.venv)
    old.run("up")
    eventually(lambda: receipt(new, message) == ("replicated", []), "the file")
    eventually(lambda: stored(old) == [10, 20], "both files")
    assert old.bodies()[0] == "look"
    for machine in (old, new):
        machine.run("verify")
