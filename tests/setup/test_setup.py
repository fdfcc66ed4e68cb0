import json
import shlex
import tomllib

import pytest

from relayd.harness_api.installation import MAIL_TOOLS

THEIR_HOOK = {"matcher": "", "hooks": [{"type": "command", "command": "say done"}]}
THEIRS = {
    ".claude/settings.json": json.dumps(
        {
            "hooks": {"Stop": [THEIR_HOOK], "SessionEnd": []},
            "permissions": {"allow": ["Bash(ls)", "mcp__relayd__send"]},
            "crossSessionInbound": "hold",
        }
    ),
    ".claude.json": '{\n\t"name": "é \\ud83d",\n\t"cost": 1e-7\n}',
    ".codex/hooks.json": json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}, indent=4) + "\n",
    ".codex/config.toml": '# mine\nmodel = "m"  # why\n\n[mcp_servers.docs]\ncommand = "d"\n',
    ".config/opencode/opencode.jsonc": '{\n  // mine\n  "model": "m",\n}\n',
}


@pytest.fixture
def user(fleet):
    machine = fleet.machine("o'brien $HOME", init=False)
    machine.env["RELAYD_HOME"] = str(machine.folder / "my mail")
    for name, text in THEIRS.items():
        (machine.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.folder / name).write_text(text)
    return machine


def everything(machine):
    return {
        str(path): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in machine.folder.rglob("*")
    }


def settings(machine, name=".claude/settings.json"):
    text = (machine.folder / name).read_text(encoding="utf-8-sig")
    return tomllib.loads(text) if name.endswith("toml") else json.loads(text)


@pytest.mark.quick
def test_the_preview_writes_nothing(user):
    before = everything(user)
    out = user.run("setup", "--diff").out
    assert all(word in out for word in ("Claude Code", "Codex", "OpenCode", "asyncRewake"))
    assert everything(user) == before


@pytest.mark.parametrize("saved", ["plainly", "on Windows", "as links"])
@pytest.mark.quick
def test_set_up_twice_then_removed_leaves_every_byte(user, saved):
    for number, name in enumerate(THEIRS):
        path = user.folder / name
        path.chmod(0o664)
        if saved == "on Windows":
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        elif saved == "as links":
            path.symlink_to(path.rename(user.folder / f"dotfile{number}"))
    before = everything(user)
    assert "Hooks need review" in user.run("setup", "--apply").err
    applied = everything(user)
    assert all(applied[path][0] == mode for path, (mode, _) in before.items())
    assert settings(user)["hooks"]["Stop"][0] == THEIR_HOOK
    toml = (user.folder / ".codex/config.toml").read_bytes()
    assert b"# why" in toml
    assert toml.count(b"\r\n") == (toml.count(b"\n") if saved == "on Windows" else 0)
    assert "already" in user.run("setup", "--apply").out
    assert everything(user) == applied
    user.run("setup", "--remove")
    assert everything(user) == before


@pytest.mark.parametrize("again", [False, True])
def test_later_edits_survive_removal(user, again):
    user.run("setup", "--apply")
    edited = settings(user) | {"theme": "dark"}
    edited["hooks"]["Stop"][1]["hooks"].append({"type": "command", "command": "mine"})
    (user.folder / ".claude/settings.json").write_text(json.dumps(edited))
    toml, skill = user.folder / ".codex/config.toml", user.folder / ".codex/skills/relayd/SKILL.md"
    toml.write_text(toml.read_text() + "\n# about the TUI\n[tui]\nbell = true\n")
    skill.write_text(skill.read_text() + "Be brief.\n")
    if again:
        user.run("setup", "--apply")
    assert "you have edited it" in user.run("setup", "--remove").out
    expected = json.loads(THEIRS[".claude/settings.json"]) | {"theme": "dark"}
    expected["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": "mine"}]})
    assert settings(user) == expected
    assert toml.read_text().startswith(THEIRS[".codex/config.toml"])
    assert toml.read_text().endswith("# about the TUI\n[tui]\nbell = true\n")
    assert "relayd" not in toml.read_text()
    assert skill.read_text().endswith("Be brief.\n")


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { docs = { command = "d" } }\n',
        '[mcp_servers.docs]\ncommand = "d"\n[tui]\n[mcp_servers.more]\ncommand = "e"\n# end',
    ],
)
@pytest.mark.quick
def test_other_toml_layouts(user, text):
    toml = user.folder / ".codex/config.toml"
    toml.write_text(text)
    user.run("setup", "--apply")
    found = settings(user, ".codex/config.toml")
    assert found["mcp_servers"].pop("relayd")["args"] == ["mcp", "--compact"]
    assert found == tomllib.loads(text)
    toml.write_text("# new\n" + toml.read_text())
    user.run("setup", "--remove")
    assert settings(user, ".codex/config.toml") == tomllib.loads(text)


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        (".codex/config.toml", b"model = ", 2),
        (".codex/config.toml", b'[mcp_servers.relayd]\ncommand = "other"', 2),
        (".codex/config.toml", b'mcp_servers.docs.command = "d"\nmodel = "m"\n', 2),
        (".codex/hooks.json", b'{"hooks": []}', 2),
        (".claude.json", b"[]", 2),
        (".claude/settings.json", "{}".encode("utf-16"), 2),
        (".config/opencode/plugins/relayd-mcp.js", b"// mine", 4),
    ],
)
@pytest.mark.quick
def test_one_bad_file_changes_none(user, name, content, code):
    (user.folder / name).parent.mkdir(exist_ok=True)
    (user.folder / name).write_bytes(content)
    before = everything(user)
    assert name in user.run("setup", "--apply", code=code).err
    assert everything(user) == before


def test_only_mail_is_approved_unless_asked(user):
    rules = user.folder / ".codex/rules/relayd.rules"
    user.run("setup", "--apply")
    allowed = {"Bash(ls)", *(f"mcp__relayd__{tool}" for tool in MAIL_TOOLS)}
    assert set(settings(user)["permissions"]["allow"]) == allowed
    server = settings(user, ".codex/config.toml")["mcp_servers"]["relayd"]
    assert set(server["tools"]) == set(MAIL_TOOLS) and "default_tools_approval_mode" not in server
    plain = everything(user)
    assert settings(user)["crossSessionInbound"] == "hold" and not rules.exists()
    user.run("setup", "--apply", "--claude-accept-inbound", "--codex-allow-commands")
    user.run("setup", "--apply")
    assert settings(user)["crossSessionInbound"] == "accept" and '"run"' not in rules.read_text()
    user.run("setup", "--apply", "--no-claude-accept-inbound", "--no-codex-allow-commands")
    assert settings(user)["crossSessionInbound"] == "hold"
    assert everything(user).keys() == plain.keys()


def test_hooks_pass_the_home_and_outlive_relayd(user):
    user.run("setup", "--apply")
    stand_in = user.folder / "stand-in"
    lines = [
        hook["command"].replace(shlex.quote(user.command[0]), shlex.quote(str(stand_in)))
        for hook in settings(user)["hooks"]["Stop"][1]["hooks"]
    ]

    def run():
        ran = [user.spawn(["sh", "-c", line], {"RELAYD_HOME": ""}).finish() for line in lines]
        return [(each.code, each.out + each.err) for each in ran]

    assert run() == [(0, ""), (0, "")]
    stand_in.write_text('#!/bin/sh\necho "$RELAYD_HOME $*"; exit 2\n')
    stand_in.chmod(0o755)
    said = f"{user.home.path} hook claude"
    assert run() == [(0, f"{said} Stop\n"), (2, f"{said} Rewake\n")]


def test_other_folders_and_a_lost_ledger(fleet):
    user = fleet.machine("bare", init=False)
    user.env["PATH"] = "/nowhere"
    user.run("setup", code=3)
    names = {"CLAUDE_CONFIG_DIR": "a", "CODEX_HOME": "b", "XDG_CONFIG_HOME": "c"}
    user.env |= {variable: str(user.folder / name) for variable, name in names.items()}
    user.run("setup", "--apply", *(f"--harness={h}" for h in ("claude", "Codex", "opencode")))
    assert {path.name for path in user.folder.iterdir()} == {"a", "b", "c", ".relayd"}
    assert "env" not in settings(user, "a/.claude.json")["mcpServers"]["relayd"]
    (user.folder / ".relayd/setup.json").unlink()
    user.run("setup", "--remove")
    assert not [path for path in user.folder.rglob("*") if path.is_file()]
