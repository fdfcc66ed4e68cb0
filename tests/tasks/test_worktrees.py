import os
import subprocess
from pathlib import Path

import psutil

from relayd.tasks import worktrees
from relayd.tasks.handovers import with_git
from relayd.tasks.model import Handover
from tests.support.processes import program


def test_a_tasks_agent_gets_a_worktree_and_cleaning_up_loses_no_work(solo):
    project = solo.folder / "shop"
    project.mkdir()
    solo.run("team", "create", "shop", "--project", project)
    Path(solo.home.config).write_text('[agent.idler]\nargv = ["cat"]\n')
    solo.run("policy", "add", "allow", "--op", "*", "--from", "alice@solo")
    solo.env["RELAYD_SEAT"] = "alice"
    task = solo.json("task", "add", "Ship it")["id"]
    spawn = ("spawn", "idler", "--name", "builder", "--task", task[:8], "--worktree")

    def git(folder, *arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        done = solo.spawn([program("git"), *who, *arguments], cwd=folder).finish()
        assert done.code == 0, done.err
        return done.out

    assert "not a Git repository" in solo.run(*spawn, code=2).err
    (project / ".gitignore").write_text("*.log\n")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
        git(project, *command)
    git(project, "config", "status.showUntrackedFiles", "no")

    folder = Path(psutil.Process(solo.json(*spawn)["pid"]).cwd())
    assert git(folder, "branch", "--show-current").strip() == f"relayd/task-{task[:12]}"
    assert solo.json("task", "show", task)["owner"] == "builder"
    assert "running" in solo.run("worktree", "remove", task, code=4).err
    solo.run("spawn", "idler", "--name", "second", "--task", task, code=4)
    (folder / "new.py").write_text("half done")
    solo.run("stop", "builder")
    assert psutil.Process(solo.json(*spawn)["pid"]).cwd() == str(folder)
    solo.run("stop", "builder")

    solo.run("task", "done", task)
    assert "uncommitted work, such as new.py" in solo.run("worktree", "clean", "--ignored").out
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Finish")
    (folder / "notes.log").write_text("ignored")
    assert "notes.log" in solo.run("worktree", "remove", task, code=4).err
    solo.run("worktree", "clean", "--ignored")
    assert not os.path.exists(folder) and solo.json("worktree", "list") == []
    assert "half done" in git(project, "show", f"relayd/task-{task[:12]}:new.py")


def test_a_handover_names_its_folders_branch_whatever_git_dir_says(tmp_path, monkeypatch):
    for name in ("ours", "theirs"):
        subprocess.run([program("git"), "init", "-qb", name, tmp_path / name], check=True)
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "theirs" / ".git"))
    made = with_git(Handover(state="begun", next_action="go on"), str(tmp_path / "ours"))
    assert (made.branch, made.commit) == ("ours", None)


def test_cleaning_takes_submodules_unless_they_hold_work_and_goes_on_after_a_failure(solo):
    def git(folder, *arguments):
        settings = ("user.name=Test", "user.email=test@example.com", "protocol.file.allow=always")
        options = [word for each in settings for word in ("-c", each)]
        subprocess.run([program("git"), "-C", folder, *options, *arguments], check=True)

    library, project = solo.folder / "library", solo.folder / "project"
    for folder in (library, project):
        git(solo.folder, "init", "-q", folder)
        git(folder, "commit", "--allow-empty", "-qm", "Begin")
    git(project, "submodule", "add", library, "lib")
    git(project, "commit", "-qm", "Add a library")
    paths = {}
    for name in ("clean", "dirty", "unpushed", "locked", "broken"):
        task = solo.json("task", "add", name)["id"]
        solo.run("task", "done", task, "--as", "alice")
        paths[name] = Path(worktrees.make(solo.home, str(project), bytes.fromhex(task)))
        git(paths[name], "submodule", "update", "--init")
    (paths["dirty"] / "lib/new.py").touch()
    git(paths["unpushed"] / "lib", "commit", "--allow-empty", "-qm", "Only here")
    git(paths["unpushed"], "commit", "-qam", "Use it")
    git(project, "worktree", "lock", paths["locked"])
    (paths["broken"] / ".git").write_text("gitdir: nowhere\n")
    kept = {each["path"]: each["keeps"] for each in solo.json("worktree", "clean")}
    assert [name for name, path in paths.items() if not path.exists()] == ["clean"]
    for name, why in (("dirty", "uncommitted"), ("unpushed", "not pushed"), ("locked", "locked")):
        assert why in kept[str(paths[name])]
