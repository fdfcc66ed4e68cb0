"""A document that is nested too deeply is bad input like any other."""

from pathlib import Path

import pytest

DEEP = "[" * 100_000 + "]" * 100_000
DEEP_JSON, DEEP_TOML = f'{{"deep": {DEEP}}}', f"deep = {DEEP}"


@pytest.mark.parametrize("file", ["config.toml", "policy.toml"])
def test_settings(solo, file):
    Path(solo.home / file).write_text(DEEP_TOML)
    solo.run("up")
    solo.run("status")
    solo.send("alice", "bob", "mail still moves")
    assert "nested too deeply" in solo.run("doctor", code=1).out


def test_a_batch(solo):
    failed = solo.run("send", "--batch", "-", "--as", "alice", stdin=DEEP_JSON, code=2)
    assert "Line 1" in failed.err


@pytest.mark.parametrize("daemon", ["up", "down"])
def test_a_hook(solo, daemon):
    solo.run(daemon)
    done = solo.run("hook", "claude", "SessionStart", stdin=DEEP_JSON, env={"RELAYD_DEBUG": "1"})
    assert done.out == ""


@pytest.mark.parametrize(
    ("file", "content"),
    [(".claude/settings.json", DEEP_JSON), (".codex/config.toml", DEEP_TOML)],
    ids=["json", "toml"],
)
def test_a_file_that_setup_edits(solo, file, content):
    path = solo.folder / file
    path.parent.mkdir()
    path.write_text(content)
    failed = solo.run("setup", "--apply", code=None)
    assert failed.code and "nested too deeply" in failed.out + failed.err
    solo.run("doctor", code=None)
    assert path.read_text() == content
