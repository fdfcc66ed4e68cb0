"""A task's code is saved and sent whatever Git's settings and state, unless its project says no."""

import subprocess

import pytest

from relayd.tasks import copied_files
from relayd.tasks.git import quiet_git
from relayd.tasks.send_setting import sends_code
from relayd_auth.errors import BadInput
from tests.support.clones import commit, files, git, give_clones
from tests.tasks.test_fetch import clone, project, send
from tests.tasks.test_travelling_work import spawn, work


def test_a_project_turns_sending_off_once_for_every_clone_and_branch(solo):
    origin = project(solo.folder / "origin")
    early = git(origin, "rev-parse", "HEAD")
    (origin / "inner").mkdir()
    setting = origin / ".relaydconfig"
    assert sends_code(str(origin), early)
    setting.write_text("[relayd]\nsend-code = false\n")
    with pytest.raises(BadInput, match="relaydconfig"):
        sends_code(str(origin / "inner"), early)
    setting.write_bytes(b"\xef\xbb\xbf[Relayd]\r\n\r\nsendcode = No\r\n")
    assert not sends_code(str(origin / "inner"), early)
    git(origin, "add", ".")
    git(origin, "commit", "-qm", "Keep the code at home")

    theirs = clone(origin, solo.folder / "theirs")
    git(theirs, "switch", "-qc", "older", early)
    git(theirs, "config", "relayd.sendCode", "true")
    commit(theirs, "private")
    assert send(solo, solo.json("task", "add", "Job")["id"], theirs).record.bundle is None


def test_a_request_is_answered_despite_strict_settings_and_a_broken_clone(solo):
    git(solo.folder, "config", "--global", "safe.bareRepository", "explicit")
    origin = project(solo.folder / "origin")
    stale, broken = (clone(origin, solo.folder / name) for name in ("stale", "broken"))
    send(solo, solo.json("task", "add", "Earlier")["id"], broken)
    (broken / ".git" / "HEAD").unlink()
    commit(origin, "pushed later")
    ours, task = clone(origin, solo.folder / "ours"), solo.json("task", "add", "Job")["id"]
    tip = commit(ours, "work")
    send(solo, task, ours)
    assert solo.json("task", "fetch", task, cwd=stale)["commit"] == tip


def test_a_checkpoint_outlasts_strict_line_ends_and_an_unfinished_rebase(solo):
    give_clones(solo)
    git(solo.clone, "branch", "-m", "trunk")
    for name, value in (("core.autocrlf", "input"), ("core.safecrlf", "true")):
        git(solo.clone, "config", name, value)
    task = solo.json("task", "add", "Ship it")["id"]
    _, folder = spawn(solo, solo, "one", task)
    (folder / "windows").write_bytes(b"line\r\n")
    solo.run("stop", "one", "--force", "--as", "alice")
    spawn(solo, solo, "one", task)
    assert files(folder, work(solo, task)["commit"]) == {"windows"}

    (folder / "windows").unlink()
    commit(solo.clone, "upstream")
    commit(folder, "first")
    tip = commit(folder, "second")
    with pytest.raises(subprocess.CalledProcessError):
        git(folder, "rebase", "--exec", "false", "trunk")
    solo.run("stop", "one", "--force", "--as", "alice")
    spawn(solo, solo, "one", task)
    assert work(solo, task)["commit"] == git(folder, "rev-parse", "HEAD") == tip

    git(folder, "rebase", "trunk")
    assert send(solo, task, folder).record.diffstat.files == 2


def test_a_copied_file_stays_home_when_the_tasks_branch_is_sent_from_the_clone(solo):
    give_clones(solo)
    (solo.clone / ".env").write_text("KEY=1")
    task = solo.json("task", "add", "Job")["id"]
    folder = solo.folder / f"shop-{task[:12]}"
    git(solo.clone, "worktree", "add", "-qb", f"relayd/task-{task[:12]}", folder)
    copied_files.record(str(folder), {".env": str(solo.clone / ".env")})
    (solo.clone / ".env").rename(folder / ".env")
    git(folder, "add", ".env")
    commit(folder, "work")
    git(solo.clone, "merge", "-q", f"relayd/task-{task[:12]}")
    assert files(solo.clone, send(solo, task, solo.clone).record.commit) == {"work"}


def test_moving_a_worktree_leaves_the_changes_in_its_submodule(tmp_path):
    inner, outer = project(tmp_path / "inner"), project(tmp_path / "outer")
    git(outer, "-c", "protocol.file.allow=always", "submodule", "add", inner, "lib")
    commit(outer, "with lib")
    git(outer, "config", "submodule.recurse", "true")
    (outer / "lib" / "second").write_text("unsaved")
    quiet_git(str(outer), "checkout", "--force", "-B", "task", "HEAD", "--")
    assert (outer / "lib" / "second").read_text() == "unsaved"
