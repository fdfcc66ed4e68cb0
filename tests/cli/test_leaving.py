"""Leaving a team, forgetting a project, uninstalling, and what people are told."""

import os
import subprocess
from pathlib import Path

import pytest

from relayd.daemon.record import running_daemon
from relayd.rooms.directory import rooms_of
from relayd.seats import bindings
from relayd.tasks import worktrees
from tests.support.processes import eventually
from tests.support.puppet import Puppet


def nodes(machine):
    return [node["name"] for node in machine.json("status")["teams"][0]["nodes"]]


@pytest.mark.long
def test_a_node_leaves_with_its_mail_sent_and_joins_again(fleet):
    a, b = fleet.line(a="alice", b="bob")
    task = a.json("task", "add", "Paint", "--as", "alice")["id"]
    a.run("room", "create", "plans")
    fleet.settle([a, b])
    b.run("task", "claim", task, "--as", "bob")
    assert "--takeover" not in a.run("inbox", "--as", "bob", code=4).err
    assert "An agent may not" in b.run("team", "leave", env={"CODEX_THREAD_ID": "1"}, code=4).err
    a.run("down")
    b.send("bob", "alice", "last words")
    assert "a cannot be reached" in b.run("team", "leave", code=4).err
    b.run("down")
    a.run("up")

    left = b.json("team", "leave")
    assert (left["told"], left["seats"], left["warnings"]) == (["a"], ["bob"], [])
    assert "last words" in a.bodies() and nodes(a) == ["a"] and "bob" not in a.seats()
    assert a.json("task", "show", task)["state"] == "ready"
    assert a.json("status")["problems"] == []
    assert b.json("team", "list") == b.json("peer", "list") == []
    with b.open() as node:
        assert rooms_of(node) == []

    b.join(a)
    b.run("seat", "add", "bob")
    b.send("bob", "alice", "back")
    eventually(lambda: "back" in a.bodies() and nodes(a) == ["a", "b"])

    assert "team admin add" in a.run("team", "leave", code=4).err
    a.run("team", "admin", "add", "b")
    assert a.json("team", "leave")["told"] == ["b"]
    assert nodes(b) == ["b"] and b.json("peer", "list") == []
    assert a.json("status")["problems"] == b.json("status")["problems"] == []
    a.join(b)
    eventually(lambda: nodes(b) == ["a", "b"])
    a.run("verify")


@pytest.mark.quick
def test_projects_are_named_moved_listed_and_forgotten(fleet):
    box = fleet.machine("box")
    folder = box.folder.resolve() / "code"
    box.run("team", "create", "shop", "--project", str(folder), code=2)
    folder.mkdir()
    said = box.run("team", "create", "shop", "--project", str(folder)).out
    assert said == f"Created the team shop.\n{folder} is now a project of shop.\n"
    assert "no longer of shop" in box.run("team", "create", "club", "--project", str(folder)).out
    folder.rmdir()
    assert box.json("project", "list") == [{"path": str(folder), "team": "club", "exists": False}]
    box.run("project", "remove", str(folder))
    box.run("project", "remove", str(folder), code=3)


@pytest.mark.quick
def test_people_read_their_own_zone_and_programs_read_utc(fleet):
    (box,), zone = fleet.line(box="alice"), {"TZ": "XYZ-9"}
    box.run("seat", "add", "bob")
    box.send("alice", "bob", "hello")
    sent = box.json("history", env=zone)[0]["sent_at"]
    assert sent.endswith("Z")
    shown = f"{(int(sent[11:13]) + 9) % 24:02}{sent[13:19]} XYZ"
    assert shown in box.run("history", env=zone).out
    assert shown in box.run("inbox", "--as", "bob", env=zone).out


def test_an_agent_that_outlives_its_team_is_still_named_and_keeps_its_worktree(solo):
    solo.run("seat", "claim", "bob", "--pid", str(Puppet(solo).pid))
    solo.run("schedule", "add", "bob,bob@solo,@all", "Wake up", "--in", "1h", "--as", "alice")
    solo.run("seat", "rename", "bob", "maker")
    solo.run("node", "rename", "rack")
    assert solo.json("schedule", "list")[0]["to"] == ["maker", "maker@rack", "@all"]
    assert "still run as maker," in solo.run("team", "leave", code=4).err
    with solo.open() as node:
        folder = os.path.realpath(solo.folder)
        bindings.change(node, bindings.active(node)[0].generation, folder=folder)

    assert solo.json("team", "leave", "--force")["seats"] == ["alice", "maker"]
    with solo.open() as node:
        assert worktrees.why_in_use(node, folder) == "the agent of maker is running in it"
    assert "maker is running" in solo.run("uninstall", "--delete-data", "--yes", code=4).err
    assert "Still running: maker" in solo.run("uninstall").out


def test_uninstall_names_what_is_left_and_deletes_data_only_when_asked(fleet):
    (box,) = fleet.line(box="alice")
    account, project = Path(box.env["HOME"]), box.folder / "code"
    git = ["git", "-C", str(project), "-c", "user.name=a", "-c", "user.email=a@example.com"]
    project.mkdir()
    for step in (["init"], ["commit", "--allow-empty", "-m", "First"]):
        subprocess.run([*git, *step], check=True, capture_output=True, env=box.env)
    tree = Path(worktrees.make(box.home, str(project), b"\1" * 32))
    (tree / "draft.txt").write_text("unsaved")
    with box.open() as node:
        ours = f'restrict,command="relayd tunnel" ssh-ed25519 AAAA relayd-{node.me.hex()[:12]}\n'
    others = f"ssh-ed25519 BBBB me\r\n{ours[:-13]}{'0' * 12}\n".encode()
    keys = account / ".ssh" / "authorized_keys"
    keys.parent.mkdir(exist_ok=True)
    keys.write_bytes(others + ours.encode())
    box.run("setup", "--apply", "--harness", "claude")
    box.run("up")
    box.run("seat", "claim", "alice", "--pid", str(Puppet(box).pid))

    refusal = box.run("uninstall", "--delete-data", "--yes", code=4).err
    assert "alice is running" in refusal and "draft.txt" in refusal and running_daemon(box.home)
    said = box.run("uninstall").out
    assert "Still running: alice" in said and "draft.txt" in said
    assert not running_daemon(box.home) and not (account / ".claude" / "settings.json").exists()
    assert keys.read_bytes() == others and (tree / "draft.txt").exists()
    assert box.json("uninstall")["removed"] == []

    assert "--yes" in box.run("uninstall", "--delete-data", "--force", code=4).err
    for _ in range(2):
        box.run("uninstall", "--delete-data", "--force", "--yes")
        assert not os.path.exists(box.home.path)
    assert str(tree) not in subprocess.check_output([*git, "worktree", "list"], text=True)
