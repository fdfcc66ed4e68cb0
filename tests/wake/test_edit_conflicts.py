"""Two agents that edit one file are both told."""

import os
from pathlib import Path

import pytest

from relayd.wake.adapter import adapter_of
from tests.support.puppet import Puppet


@pytest.mark.quick
@pytest.mark.parametrize(
    ("harness", "given", "files"),
    [
        ("claude", r'"tool_name": "Read", "tool_input": {"file_path": "a"}', []),
        ("claude", r'"tool_name": "NotebookEdit", "tool_input": {"notebook_path": "a"}', ["a"]),
        ("claude", r'"tool_name": "Write", "tool_input": {"file_path": 7}', []),
        (
            "codex",
            r'"tool_name": "apply_patch", "tool_input": {"command": "*** Begin Patch\n'
            r'*** Update File: a b\r\n*** Move to: c\n+*** Add File: no\n*** Delete File: d\n"}',
            ["a b", "c", "d"],
        ),
        ("copilot", r'"tool_name": "apply_patch", "tool_input": "*** Add File: a\n+x"', ["a"]),
        (
            "gemini",
            r'"tool_name": "replace", "tool_input": {"file_path": "a"},'
            r' "tool_response": {"error": {"message": "no match"}}',
            [],
        ),
    ],
)
def test_the_files_that_a_call_edited(harness, given, files):
    read = adapter_of(harness).read_hook_input("PostToolUse", f"{{{given}}}".encode())
    assert read.edited_files() == files


@pytest.mark.parametrize("has_daemon", [False, True])
def test_both_are_told_once_and_only_of_a_recent_edit_by_a_running_agent(solo, has_daemon):
    project = solo.folder / "shop"
    project.mkdir()
    (solo.folder / "link").symlink_to(project)
    solo.run("team", "create", "shop", "--project", project)
    if has_daemon:
        solo.run("up")
    alice, bob = (Puppet(solo, env={"RELAYD_SEAT": s}, cwd=project) for s in ("alice", "bob"))
    for each in (alice, bob):
        each.hook("SessionStart", cwd=str(project))

    def use(agent, tool, path):
        given = {"tool_name": tool, "tool_input": {"file_path": str(path)}}
        return agent.hook("PostToolUse", cwd=str(project), **given)

    assert use(alice, "Write", "cart.py") == ""
    assert use(bob, "Read", "cart.py") == use(bob, "Edit", solo.folder / "other/cart.py") == ""
    assert "you and alice both edited cart.py" in use(bob, "Edit", solo.folder / "link/cart.py")
    assert "you and bob both edited cart.py" in use(alice, "Read", "README")
    assert use(alice, "Edit", "cart.py") == use(bob, "Edit", "cart.py") == ""

    for note in Path(solo.home / "edits").iterdir():
        os.utime(note, (0, note.stat().st_mtime - 301))
    assert use(alice, "Edit", "cart.py") == ""
    alice.exit()
    assert use(bob, "Edit", "cart.py") == ""
