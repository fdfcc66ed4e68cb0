"""A new worktree gets the files and the command that its machine names. The files stay there."""

import os
import subprocess
from pathlib import Path

import psutil
import pytest

from relayd.tasks.checkouts import has_uncommitted
from relayd.tasks.checkpoints import checkpoint
from relayd.tasks.copied_files import require_no_copies, without_copies
from relayd.tasks.worktree_setup import set_up
from relayd_auth.errors import RelaydError
from tests.support.processes import program

SECRET = "KEY=kept-on-this-machine\n"


def git(folder, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output([program("git"), "-C", folder, *who, *arguments], text=True)


def commit_all(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Work")
    return git(folder, "rev-parse", "HEAD").strip()


@pytest.fixture
def project(solo):
    project = solo.folder / "shop"
    git(solo.folder, "init", "-q", project)
    (project / "README").write_text("A shop")
    commit_all(project)
    (project / "certs").mkdir()
    (project / "certs/dev.pem").write_text("a certificate")
    (project / ".env").write_text(SECRET)
    return project


def configure(solo, settings):
    Path(solo.home.config).write_text(f'[agent.idler]\nargv = ["cat"]\n[worktree.shop]\n{settings}')


def test_the_agent_starts_after_the_command_has_run_once(solo, project):
    solo.run("team", "create", "shop", "--project", project)
    solo.run("policy", "add", "allow", "--op", "*", "--from", "alice@solo")
    solo.env["RELAYD_SEAT"] = "alice"
    task = solo.json("task", "add", "Ship it")["id"]
    spawn = ("spawn", "idler", "--name", "builder", "--task", task, "--worktree")
    copying = 'copy = [".env", "certs", "missing"]\n'

    configure(solo, copying + 'run = ["sh", "-c", "cat .env; exit 3"]')
    failed = solo.run(*spawn, code=1).err
    assert "exited with 3" in failed and "KEY=" not in failed
    configure(solo, copying + 'run = ["sh", "-c", "cat .env >> ~/ran"]')
    for _ in range(2):
        spawned = solo.json(*spawn)
        folder = Path(psutil.Process(spawned["pid"]).cwd())
        assert (solo.folder / "ran").read_text() == SECRET
        assert (folder / "certs/dev.pem").exists() and "no missing" in spawned["reason"]
        solo.run("stop", "builder")

    assert not has_uncommitted(str(folder / "certs"))
    assert checkpoint(str(folder)) == git(folder, "rev-parse", "HEAD").strip()
    for words in (("send", "bob", "Look"), ("task", "note", task, "Look")):
        assert "must stay" in solo.run(*words, "--attach", ".env", cwd=folder, code=4).err
        solo.run(*words, "--attach", "README", cwd=folder)
    (folder / ".env").write_text("changed")
    assert has_uncommitted(str(folder / "certs"))
    assert ".env" in solo.run("worktree", "remove", task, code=4).err
    (folder / ".env").write_text(SECRET)
    solo.run("worktree", "remove", task)
    assert not folder.exists() and (project / ".env").exists()


def test_copies_are_left_out_of_commits_and_checkpoints(solo, project):
    configure(solo, 'copy = [".env", "**/*.pem", "README"]')
    folder = solo.folder / "worktree"
    git(project, "worktree", "add", "-q", folder)
    set_up(solo.home, str(project), str(folder), os.environ)
    (folder / "first.py").write_text("clean")
    git(folder, "add", "first.py")
    git(folder, "commit", "-qm", "First")
    clean = git(folder, "rev-parse", "HEAD").strip()
    assert without_copies(str(folder), clean) == clean

    (folder / "renamed").write_text(SECRET)
    (folder / ".env").write_text(SECRET + "MORE=1")
    (folder / "README").write_text("A better shop")
    committed = commit_all(folder)
    (folder / "unsaved.py").write_text("half done")
    sent = without_copies(str(folder), checkpoint(str(folder)))
    history = git(folder, "log", "-p", sent)
    assert "KEY=" not in history and "certificate" not in history
    assert "A better shop" in history and "half done" in history
    earlier = without_copies(str(folder), committed)
    assert git(folder, "rev-parse", f"{sent}~", f"{sent}~2").split() == [earlier, clean]
    assert git(folder, "rev-parse", "HEAD").strip() == committed
    require_no_copies(str(folder), ["README"])
    for name in (".env", "renamed"):
        with pytest.raises(RelaydError, match="must stay"):
            require_no_copies(str(folder), [name])


def test_no_copy_goes_through_a_link_and_a_slow_command_is_ended(solo, project):
    folder, outside = solo.folder / "worktree", solo.folder / "outside"
    git(project, "worktree", "add", "-q", folder)
    outside.mkdir()
    (folder / "certs").symlink_to(outside)
    (folder / ".env").symlink_to(outside / "env")

    def prepare(settings):
        configure(solo, settings)
        return set_up(solo.home, str(project), str(folder), os.environ)

    assert ["link" in each for each in prepare('copy = [".env", "certs"]')] == [True, True]
    assert not list(outside.iterdir())
    for settings, cause in (
        ('copy = ["../outside"]', "outside the project"),
        ('run = ["npm ci"]', "cannot be run"),
        ('timeout = "2 minutes"', r"config.toml, under \[worktree\]: timeout: '2 minutes'"),
        ('run = ["sleep", "60"]\ntimeout = "0.1s"', "did not end"),
    ):
        with pytest.raises(RelaydError, match=cause):
            prepare(settings)


def test_uninstall_names_unsaved_work_beside_the_agent_that_runs_there(solo, project):
    solo.run("team", "create", "shop", "--project", project)
    configure(solo, "")
    task = solo.json("task", "add", "Ship it")["id"]
    spawn = ("spawn", "idler", "--name", "builder", "--task", task, "--worktree", "--json")
    (Path(psutil.Process(solo.as_person(*spawn).json()["pid"]).cwd()) / "draft.py").touch()
    refusal = solo.run("uninstall", "--delete-data", "--yes", code=4).err
    assert "builder is running in it, and it has uncommitted work, such as draft.py" in refusal
