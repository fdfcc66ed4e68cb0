"""A task's commits travel between real repositories, whatever each of them has."""

import os
import random
import subprocess

import pytest

from relayd.tasks.bundles import keep_commit, read_bundle, write_bundle
from relayd.tasks.checkpoints import checkpoint
from relayd.tasks.diffs import Diffstat, diffstat, file_diffs
from relayd.tasks.work import latest_work
from relayd.tasks.work_sending import publish
from relayd.teams.directory import find_team
from relayd_api.client import Client
from relayd_auth.errors import BadInput, Refused
from tests.api.test_mcp import agent
from tests.support.processes import eventually, program

TASK = bytes(32)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def git(folder, *arguments, stdin=None):
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    command = [program("git"), "-C", folder, *who, *arguments]
    return subprocess.check_output(command, input=stdin, text=True).strip()


def commit(folder, name, content=None):
    (folder / name).write_bytes(content or f"{name}\n".encode())
    git(folder, "add", name)
    git(folder, "commit", "-qm", name)
    return git(folder, "rev-parse", "HEAD")


def project(folder, first="first"):
    """Its history is too large to be sent on a guess."""
    git(folder.parent, "init", "-qb", "main", folder)
    commit(folder, first, random.Random(first).randbytes(400_000))
    commit(folder, "second")
    return folder


def clone(source, folder, *options):
    git(source, "clone", "-q", *options, f"file://{source}", folder)
    return folder


def send(machine, task, folder, kind="handover", **more):
    with machine.open() as node:
        team, task = find_team(node, "shop").id, bytes.fromhex(task)
        return publish(node, team, task, str(folder), "HEAD", kind, "alice", **more)


def size(work):
    return work.record.bundle.file.file.size


def test_a_checkpoint_and_its_receipt_run_no_hook_and_change_nothing_of_the_users(tmp_path):
    ours = project(tmp_path / "ours")
    theirs, head = clone(ours, tmp_path / "theirs"), commit(ours, ".gitignore", b"*.log\n")
    assert checkpoint(str(ours)) == head
    for name in ("staged", "new\nline", "noise.log", "second"):
        (ours / name).write_text("changed\n")
    git(ours, "add", "staged")
    git(ours, "init", "-q", "nested")
    (ours / ".git/index.lock").touch()  # as a killed agent leaves it
    for folder in (ours, theirs):
        for name in ("reference-transaction", "post-index-change", "pre-commit"):
            (folder / ".git/hooks" / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
            (folder / ".git/hooks" / name).chmod(0o755)

    def state():
        return [
            (git(each, "branch", "-av"), (each / ".git/index").read_bytes(), os.listdir(each))
            for each in (ours, theirs)
        ]

    before, saved, path = state(), checkpoint(str(ours)), str(tmp_path / "bundle")
    held = git(theirs, "rev-parse", "HEAD")
    keep_commit(str(ours), TASK, saved)
    assert write_bundle(str(ours), TASK, saved, [held], path) == [held]
    read_bundle(str(theirs), TASK, saved, path)
    assert state() == before and not (tmp_path / "ran").exists()
    assert diffstat(str(theirs), head, saved) == Diffstat(3, 3, 1)
    assert "-second\n+changed" in file_diffs(str(theirs), head, saved)[1].patch


def test_a_bundle_that_is_damaged_or_holds_a_git_folder_is_refused(tmp_path):
    ours, path = project(tmp_path / "ours"), tmp_path / "bundle"
    theirs, head = clone(ours, tmp_path / "theirs"), git(ours, "rev-parse", "HEAD")
    tree = git(ours, "mktree", stdin=f"040000 tree {git(ours, 'write-tree')}\t.git\n")
    bad = git(ours, "commit-tree", "-m", "bad", "-p", head, tree)
    keep_commit(str(ours), TASK, bad)
    write_bundle(str(ours), TASK, bad, [head], str(path))
    whole = path.read_bytes()
    for content, cause in ((whole, "hasDotgit"), (whole[:-30], "index-pack"), (b"hi", "not a Git")):
        path.write_bytes(content)
        with pytest.raises(Refused, match=cause):
            read_bundle(str(theirs), TASK, bad, str(path))
    assert not git(theirs, "for-each-ref", "refs/relayd")


def test_fetching_again_follows_a_rebase_and_never_drops_the_users_commits(solo):
    ours = project(solo.folder / "ours")
    theirs, task = clone(ours, solo.folder / "theirs"), solo.json("task", "add", "Job")["id"]
    branch = f"relayd/task-{task[:12]}"

    def fetch(code=0):
        return solo.run("task", "fetch", task[:8], cwd=theirs, code=code)

    assert "No commits" in fetch(3).err
    git(ours, "switch", "-qc", "fix")
    commit(ours, "fix")
    first = send(solo, task, ours, branch="fix")
    assert size(first) < 2000 and send(solo, task, ours) == first
    shown = solo.run("task", "show", task).out
    assert f"{first.record.commit[:12]}, 1 file changed, +1 -0\nIts branch:\n> fix" in shown
    assert "is now at" in fetch().out and "already has" in fetch().out

    git(ours, "switch", "-q", "main")
    commit(ours, "upstream")
    git(ours, "rebase", "-q", "main", "fix")
    rebased = send(solo, task, ours).record
    assert rebased.diffstat == Diffstat(1, 1, 0)
    fetch()
    assert git(theirs, "rev-parse", branch) == rebased.commit

    git(theirs, "switch", "-q", branch)
    own = commit(theirs, "own")
    assert "already has" in fetch().out
    commit(ours, ".gitmodules", b"# none\n")
    commit(ours, ".gitattributes", b"*.psd filter=lfs\n")
    send(solo, task, ours, "done")
    assert "checked out" in fetch(4).err
    git(theirs, "switch", "-q", "main")
    assert "commits of its own" in fetch(4).err and git(theirs, "rev-parse", branch) == own
    git(theirs, "branch", "-m", branch, "mine")
    warned = fetch().err
    assert "submodules" in warned and "LFS" in warned

    commit(ours, "late")
    send(solo, task, ours, "base")
    with solo.open() as node:
        assert latest_work(node, bytes.fromhex(task)).record.occasion == "done"


def test_each_kind_of_clone_gets_the_work_or_the_reason(solo):
    origin, folder = project(solo.folder / "origin"), solo.folder
    stale = clone(origin, folder / "stale")
    commit(origin, "third")
    ours, shallow_sender = clone(origin, folder / "ours"), clone(origin, folder / "s", "--depth=1")
    shallow = clone(origin, folder / "shallow", "--depth=1")
    commit(origin, "fourth")
    ahead = clone(origin, folder / "ahead", "--depth=1")
    other = project(folder / "other", "unrelated")
    git(folder, "init", "-q", "empty")
    git(origin, "config", "uploadpack.allowFilter", "true")
    partial = clone(origin, folder / "partial", "--filter=blob:none")
    task, tip = solo.json("task", "add", "Job")["id"], commit(ours, "work")

    def fetch(place, code=0):
        return solo.run("task", "fetch", task, "--timeout", "20", cwd=place, code=code)

    commit(shallow_sender, "cut off")
    send(solo, task, shallow_sender)
    assert "Its clone is shallow" in fetch(stale, 4).err
    send(solo, task, ours)
    assert "different repository" in fetch(other, 2).err
    assert "not in a Git repository" in fetch(folder, 2).err
    assert "--unshallow" in fetch(ahead, 4).err
    git(ahead, "fetch", "-q", "--unshallow")
    for place in (shallow, ahead, partial, stale, folder / "empty"):
        assert tip[:12] in fetch(place).out
        git(place, "fsck", "--no-dangling")

    git(ours, "switch", "-q", "--orphan", "alone")
    commit(ours, "alone")
    send(solo, task, ours)
    assert "shares no commit" in fetch(clone(other, folder / "cut", "--depth=1")).err

    git(ours, "config", "relayd.sendCode", "false")
    commit(ours, "private")
    assert send(solo, task, ours).record.bundle is None
    assert "relayd.sendCode" in fetch(stale, 4).err


@pytest.mark.long
@pytest.mark.anyio
async def test_a_wrong_guess_is_mended_across_a_hub_and_a_sleeping_author_is_not_needed(fleet):
    server, hub, laptop = fleet.line(server="carol", hub="bob", laptop="alice")
    origin = project(fleet.folder / "origin")
    clones = {each: clone(origin, each.folder / "shop") for each in (hub, server)}
    commit(origin, "pushed later")
    ours, task = clone(origin, laptop.folder / "shop"), laptop.json("task", "add", "Job")["id"]
    commit(ours, "large", random.Random(1).randbytes(100_000))
    send(laptop, task, ours)
    fleet.settle([laptop, hub, server])
    laptop.run("down")
    waited = server.run("task", "fetch", task, "--timeout", "0.5", cwd=clones[server], code=5)
    assert "asked laptop" in waited.err
    laptop.run("up")
    with Client(server.home) as client:
        with pytest.raises(BadInput, match="absolute"):
            client.call(object, "POST", f"/teams/shop/tasks/{task}/fetch", folder="shop")
        assert client.team("shop").tasks.fetch(task, clones[server]).changed

    tip = commit(ours, "more")
    last = send(laptop, task, ours)
    assert size(last) < 2000
    held = os.path.join(hub.home.files, last.record.bundle.file.file.sha256.hex())
    eventually(lambda: os.path.exists(held), "the hub to hold the bundle")
    laptop.run("down")
    # The hub's clone is as stale as the server's was, and the answer to the server fits it.
    assert hub.json("task", "fetch", task, cwd=clones[hub])["commit"] == tip
    in_clone = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(clones[server]), *server.command]
    async with agent(server, "carol", command=in_clone) as carol:
        assert f"is now at {tip[:12]}" in await carol("task_fetch", id=task)
