import os
import shutil
from pathlib import Path

import pytest

from relayd.setup.plan import is_applied
from tests.support.processes import eventually


def faults(machine):
    ran = machine.run("doctor", "--json", code=None)
    found = [(c["area"], fault) for c in ran.json()["checks"] for fault in c["faults"]]
    assert ran.code == bool(found) and all(fault["fix"] for _, fault in found)
    return {area: " ".join(f["what"] for a, f in found if a == area) for area, _ in found}


def contents(machine):
    return {path: path.is_file() and path.read_bytes() for path in machine.folder.rglob("*")}


@pytest.mark.quick
def test_it_creates_no_home(fleet):
    bare = fleet.machine("bare", init=False)
    assert "no node" in faults(bare)["store"]
    assert contents(bare) == {}


@pytest.mark.quick
def test_a_sound_node_has_no_fault_and_is_not_changed(solo):
    solo.run("setup", "--apply", "--harness=claude", "--harness=opencode")
    before = contents(solo)
    assert "opencode  ok" in solo.run("doctor").out
    assert contents(solo) == before


def test_a_machine_that_stopped_dialling_is_noted_with_no_cause(fleet):
    server, laptop = fleet.line(server="builder", laptop="alice")
    laptop.run("down")
    eventually(lambda: "laptop is away" in server.run("doctor").out)
    assert "laptop is away\n" in server.run("doctor").out


def test_missing_and_stale_set_up_is_mended_by_setup(solo, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, solo.env[name])
    solo.run("setup", "--apply", "--harness=claude", "--harness=opencode")
    assert is_applied(solo.home)
    for name in (".claude.json", ".claude/settings.json"):
        path = solo.folder / name
        path.write_text(path.read_text().replace(solo.command[0], "/gone/relayd"))
    shutil.rmtree(solo.folder / ".config/opencode/plugins")
    (solo.folder / ".codex").mkdir()
    found = faults(solo)
    assert found["claude"].count("stale path") == 2 and "missing" in found["opencode"]
    assert all(what in found["codex"] for what in ("hooks", "MCP server", "skill"))
    assert not is_applied(solo.home)
    solo.run("setup", "--apply")
    found = faults(solo)
    assert list(found) == ["codex"] and "does not trust" in found["codex"]
    (solo.folder / ".codex/config.toml").write_text("[")
    assert "config.toml cannot be used" in faults(solo)["codex"]


@pytest.mark.parametrize(
    "text",
    ["[", "[wakes]", "[backup]\nkeep = 0", "[terminal.x]\nwhat = 1", "[agent.x]\nargv = 'cat'"],
)
@pytest.mark.quick
def test_a_bad_config_is_one_fault(solo, text):
    Path(solo.home.config).write_text(text)
    found = faults(solo)
    assert list(found) == ["config"] and found["config"].count("config.toml") == 1


@pytest.mark.quick
def test_a_policy_that_does_not_parse_is_a_fault(solo):
    Path(solo.home.policy).write_text("[[rule]")
    assert "everything is denied" in faults(solo)["config"]


@pytest.mark.parametrize("content", [b"", b"not a database" * 500, None])
@pytest.mark.quick
def test_a_damaged_store_is_a_fault(solo, content):
    os.unlink(solo.home.store)
    if content is not None:
        Path(solo.home.store).write_bytes(content)
    before = contents(solo)
    assert list(faults(solo)) == ["store"]
    assert contents(solo) == before


def test_a_daemon_that_is_needed_or_out_of_reach(fleet):
    laptop, server = fleet.line(laptop="alice", server="bob")
    assert faults(server) == {}
    os.unlink(laptop.home.api_socket)
    assert "api.sock" in faults(laptop)["daemon"]
    server.run("down")
    assert list(faults(server)) == ["daemon"]
