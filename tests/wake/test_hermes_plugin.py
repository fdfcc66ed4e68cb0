"""Hermes's plugin uses private parts only in a tested version, and hands over only plain text."""

import json
import queue
import runpy
import sys
from types import SimpleNamespace

import pytest

from relayd.common.home import Home
from relayd.harness_api.installation import Installation
from relayd.harnesses.hermes.setup import HermesSetup

pytestmark = pytest.mark.quick


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    """The plugin as setup writes it. Its `relayd` logs each hook's event and input."""
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    log = tmp_path / "hooks"
    script = "from sys import argv; print(argv[4], input(), file=open(argv[1], 'a'), flush=True)"
    command = [sys.executable, "-Sc", f"{script}; print(end='told')", str(log)]
    files = HermesSetup().files(Installation(Home(str(tmp_path / "it's 🏠")), command), ())
    source = next(file for file in files if file.path.name == "__init__.py")
    source.path.parent.mkdir(parents=True)
    source.path.write_text(source.text)

    def hooks():
        lines = (line.split(" ", 1) for line in log.read_text().splitlines())
        return [(event, json.loads(given)) for event, given in lines]

    return SimpleNamespace(**runpy.run_path(str(source.path)), hooks=hooks)


def test_another_version_is_seated_at_launch_and_left_to_the_pane(loaded, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "hermes_cli", SimpleNamespace(__version__="0.20.0"))
    monkeypatch.setenv("HERMES_INTERACTIVE", "1")
    plugin = loaded.Plugin()
    plugin.follow(context=None)  # Any use of the context would raise.
    plugin.pre_llm_call("s1", "t1", "hello", "cli")
    plugin.on_session_end("t1")
    events = [event for event, _ in loaded.hooks()]
    assert events == ["SessionStart", "SessionStart", "UserPromptSubmit", "Stop"]
    assert not list(tmp_path.glob("*/hermes"))


def test_helpers_are_told_nothing_and_a_gateway_is_headless(loaded):
    plugin, inbox = loaded.Plugin(), "mcp__relayd__inbox"
    plugin.pre_llm_call("s1", "own", "hello", "telegram")
    assert plugin.pre_llm_call("s2", "child", "look", "subagent") is None
    assert plugin.pre_llm_call("bg_1", "aside", "look", "cli") is None
    assert plugin.transform_tool_result("{}", "child") is None
    assert plugin.tool_request(inbox, {}, "child") == {"args": {"_subagent": True}}
    assert plugin.tool_request(inbox, {}, "own") is None
    assert plugin.transform_tool_result("{}", "own") == "{}\n\ntold"
    assert {(given["session_id"], given["headless"]) for _, given in loaded.hooks()} == {
        ("s1", True)
    }


@pytest.mark.parametrize(
    "text", ["/yolo", " /exit", "~/.ssh/id", "file:///etc/passwd", "[Pasted text #1: 1 lines → x]"]
)
def test_a_text_never_becomes_a_command_or_a_file(loaded, text):
    cli = SimpleNamespace(_pending_input=queue.Queue())
    loaded.ClassicCli(cli).prompt(text)
    queued = cli._pending_input.get_nowait()
    assert queued in (f"Message: {text}", "[Pasted text 1: 1 lines → x]")
