"""A task's code follows it between machines that have separate clones and no common remote."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from relayd.terminals.tmux_server import tmux_argv
from relayd_api.client import Client
from tests.support.clones import commit, files, git, give_clones
from tests.support.control import reaches
from tests.support.processes import eventually
from tests.support.releases import McpPipe


def spawn(asker, target, seat, task, *more):
    words = ("--name", seat, "--node", target.name, "--task", task, "--worktree", "--as", "alice")
    done = asker.json("spawn", "shell", *words, *more, cwd=asker.clone)
    return done, Path(psutil.Process(done["pid"]).cwd())


def typed(machine, spawned, line):
    machine.spawn(
        [*tmux_argv(machine.home), "send-keys", "-t", spawned["pane"], line, "Enter"]
    ).finish()


def work(machine, task):
    return machine.json("task", "show", task)["work"]


@pytest.mark.long
def test_three_nodes_carry_a_task_from_an_unpushed_commit_through_deaths_to_the_laptop(fleet):
    laptop, server, third = fleet.line(laptop="alice", server="bob", third="carol")
    give_clones(laptop, server, third)
    for machine in (laptop, server, third):
        machine.run("up")
    reaches(laptop, third)
    unpushed = commit(laptop.clone, "unpushed")
    (laptop.clone / "draft").touch()
    task = laptop.json("task", "add", "Ship it")["id"]
    branch = f"relayd/task-{task[:12]}"
    git(third.clone, "switch", "-qc", branch)
    stale = commit(third.clone, "stale")
    git(third.clone, "switch", "-q", "main")

    done, first = spawn(laptop, server, "one", task)
    assert git(first, "rev-parse", "HEAD") == unpushed and "uncommitted" in done["reason"]
    commit(first, "committed")
    for name in ("edited", "ignored.log"):
        (first / name).write_text(name)
    os.kill(done["pid"], signal.SIGKILL)
    eventually(lambda: laptop.json("task", "show", task)["state"] == "ready", "the death")

    done, second = spawn(laptop, third, "two", task)
    assert files(second) == {"unpushed", "committed", "edited"}
    assert git(third.clone, "rev-parse", f"relayd/kept-{task[:12]}-{stale[:8]}") == stale
    (second / "while-down").write_text("nobody saw it die")
    third.kill_daemon()
    os.kill(done["pid"], signal.SIGKILL)
    third.run("up")
    eventually(lambda: work(laptop, task)["node"] == "third", "the late checkpoint")

    done, again = spawn(laptop, server, "one", task)
    assert again == first and "kept" not in done["reason"]
    assert "while-down" in files(first) and not git(first, "status", "--porcelain")
    handed = commit(first, "handed")
    (first / "left").touch()
    typed(server, done, f"relayd task handover {task} --state Begun --next Finish 2>said.log")
    eventually(lambda: third.json("task", "show", task)["state"] == "handed_over", "the handover")
    eventually(lambda: "stay behind" in (first / "said.log").read_text(), "the warning")

    claimed = third.json("task", "claim", task, "--as", "carol", cwd=third.clone)
    assert any(str(second) in each for each in claimed["warnings"])
    assert git(second, "rev-parse", "HEAD") == handed
    finished = commit(second, "finished")
    Client(third.home).team("shop", "carol").tasks.move(task, "done")
    eventually(lambda: work(laptop, task)["commit"] == finished, "the finished work")
    laptop.run("task", "fetch", task, cwd=laptop.clone)
    everything = {"unpushed", "committed", "edited", "while-down", "handed", "finished"}
    assert files(laptop.clone, branch) == everything
    eventually(lambda: any("task fetch" in each for each in laptop.bodies()), "the lead's mail")
    assert git(laptop.clone, "status", "--porcelain") == "?? draft"
    assert files(server.clone) == files(third.clone) == set()


def test_a_base_holds_until_there_is_work_and_a_stopped_agents_changes_are_saved(solo):
    give_clones(solo)
    old, new = commit(solo.clone, "old"), commit(solo.clone, "new")
    task = solo.json("task", "add", "Ship it")["id"]
    words = ("spawn", "shell", "--name", "one", "--task", task, "--as", "alice")
    assert "--worktree" in solo.run(*words, "--base", "main", code=2).err
    assert "no commit" in solo.run(*words, "--worktree", "--base=--all", code=2).err

    _, folder = spawn(solo, solo, "one", task, "--base", "main~1")
    assert git(folder, "rev-parse", "HEAD") == old
    solo.run("stop", "one", "--force", "--as", "alice")
    spawn(solo, solo, "one", task)
    assert git(folder, "rev-parse", "HEAD") == new
    (folder / "edited").touch()
    solo.run("stop", "one", "--force", "--as", "alice")
    done, _ = spawn(solo, solo, "one", task, "--base", old)
    assert "base is not used" in done["reason"]
    assert git(folder, "status", "--porcelain") == "?? edited"
    assert files(folder, work(solo, task)["commit"]) == {"old", "new", "edited"}


def test_only_a_holders_commits_in_the_teams_repository_become_the_tasks_work(solo):
    give_clones(solo)
    private = solo.folder / "private"
    git(solo.folder, "init", "-q", private)
    commit(private, "diary")
    task = solo.json("task", "add", "Ship it")["id"]
    over = ("task", "handover", task, "--state", "Begun", "--next", "Go on", "--as", "alice")
    solo.run("task", "claim", task, "--as", "alice")
    assert "not a project" in solo.run(*over, cwd=private).err
    assert work(solo, task) is None

    git(solo.clone, "switch", "-qc", "feature")
    feature = commit(solo.clone, "feature")
    git(solo.clone, "switch", "-q", "main")
    solo.run("task", "claim", task, "--as", "alice")
    solo.run(*over, "--branch", "feature", cwd=solo.clone)
    assert "git switch" in solo.run("task", "claim", task, "--as", "bob", cwd=solo.clone).err
    assert git(solo.clone, "rev-parse", f"relayd/task-{task[:12]}") == feature
    solo.run("task", "release", task, "--as", "bob")
    commit(solo.clone, "unrelated")
    solo.run("task", "done", task, "--as", "alice", cwd=solo.clone)
    assert work(solo, task)["commit"] == feature


def test_an_agent_spawns_from_its_own_commit_and_finishes_over_mcp(solo):
    give_clones(solo)
    solo.run("up")
    side = solo.folder / "side"
    git(solo.clone, "worktree", "add", "-q", side)
    asked_from = commit(side, "side")
    spawned, own = (solo.json("task", "add", title)["id"] for title in ("Spawned", "Own"))
    alice = McpPipe(solo, "alice", cwd=side)
    said = alice.call("spawn", seat="one", agent="shell", task=spawned, worktree=True)
    assert f"starts from {asked_from[:12]}" in said

    alice.call("task_claim", id=own)
    handed = commit(side, "handed")
    alice.call("task_handover", id=own, state="Begun", next_action="Go on")
    assert work(solo, own)["commit"] == handed
    bob = McpPipe(solo, "bob", cwd=solo.clone)
    assert "git switch" in bob.call("task_claim", id=own)
    git(solo.clone, "switch", "-q", f"relayd/task-{own[:12]}")
    finished = commit(solo.clone, "finished")
    bob.call("task_update", id=own, move="done")
    assert work(solo, own)["commit"] == finished


def test_a_restored_node_does_not_replace_finished_work_with_a_checkpoint(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    give_clones(laptop, server)
    task = laptop.json("task", "add", "Ship it")["id"]
    done, folder = spawn(laptop, server, "one", task)
    server.run("backup")
    finished = commit(folder, "finished")
    typed(server, done, f"relayd task done {task}")
    eventually(lambda: laptop.json("task", "show", task)["state"] == "done", "the end")
    laptop.run("stop", "one", "--force", "--as", "alice")
    (folder / "scratch").touch()

    laptop.run("down")
    server.run("down")
    server.run("restore")
    server.run("up")
    eventually(lambda: work(server, task)["kind"] == "checkpoint", "the needless checkpoint")
    laptop.run("up")
    fleet.settle([laptop, server])
    assert [work(each, task)["commit"] for each in (laptop, server)] == [finished] * 2
    laptop.run("task", "fetch", task, cwd=laptop.clone)
    assert files(laptop.clone, f"relayd/task-{task[:12]}") == {"finished"}


def test_a_refused_spawn_sends_no_base_and_a_checkpoint_says_what_it_lacks(solo):
    give_clones(solo)
    task = solo.json("task", "add", "Ship it")["id"]
    _, folder = spawn(solo, solo, "one", task)
    base = work(solo, task)["commit"]
    commit(solo.clone, "later")
    again = ("spawn", "shell", "--name", "two", "--task", task, "--worktree", "--as", "alice")
    assert "is active" in solo.run(*again, cwd=solo.clone, code=4).err
    assert work(solo, task)["commit"] == base

    for name in ("nested", "unborn"):
        git(folder, "init", "-q", name)
        (folder / name / "core.py").touch()
    commit(folder / "nested", "core.py")
    solo.run("stop", "one", "--force", "--as", "alice")
    eventually(lambda: work(solo, task)["kind"] == "checkpoint", "the checkpoint")
    shown = solo.run("task", "show", task)
    assert "nested repositories" in shown.out + shown.err and "in its folder: unborn/" in shown.out
