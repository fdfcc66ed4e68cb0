from tests.support.clones import commit, files, give_clones
from tests.support.control import reaches
from tests.support.processes import eventually
from tests.support.releases import machine_running, released


def test_an_old_node_starts_a_worktree_from_its_own_commit_and_the_asker_is_told(fleet):
    (new,) = fleet.line(new="alice")
    old = machine_running(fleet, "old", released("0.1.0"))
    old.join(new)
    give_clones(new, old)
    old.run("up")
    commit(new.clone, "unpushed")
    task = new.json("task", "add", "Ship it")["id"]
    eventually(lambda: old.json("task", "list"), "the task")
    reaches(new, old)
    asked = ("spawn", "shell", "--name", "one", "--node", "old", "--task", task, "--worktree")
    how = {"cwd": new.clone, "env": {"RELAYD_SEAT": "alice"}}
    assert "old needs upgrading" in new.run(*asked, "--base", "main", code=2, **how).err
    assert "old needs upgrading" in new.json(*asked, **how)["reason"]
    assert files(old.clone, f"relayd/task-{task[:12]}") == set()
