"""The files that each harness needs, and where it keeps them."""

import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from relayd_cli.setup.entries import Approvals, Entry, Hooks, Members, Server, Setting, Tree
from relayd_cli.setup.wiring import MAIL_TOOLS, MARK, SERVER, TASK_TOOLS, Wiring, bundled

TITLES = {"claude": "Claude Code", "codex": "Codex", "opencode": "OpenCode"}
# Each of these loosens a safeguard of the agent's own, so each is a choice of the user's.
ACCEPT_INBOUND = "claude-accept-inbound"
ALLOW_COMMANDS = "codex-allow-commands"
APPROVE_TASKS = "approve-task-tools"  # kept for each harness, as HARNESS-approve-task-tools

_EVENTS = (
    *("SessionStart", "UserPromptSubmit", "Stop"),
    *("PermissionRequest", "PostToolUse", "SessionEnd"),
)
_DAY_S = 86400
# Not `relayd` as a whole: `run` and `work` would take any command out of the sandbox with them.
_MAIL_COMMANDS = ("whoami", "send", "inbox", "read", "ack", "wait", "thread", "receipts")


class Shared(NamedTuple):
    """A file of the user's, in which some entries are ours."""

    path: Path
    entries: list[Entry]
    unwanted: tuple[Entry, ...] = ()  # ours from an earlier choice


class Own(NamedTuple):
    """A file that is all ours."""

    path: Path
    what: str
    text: str | None  # None: it was an earlier choice


def folder_of(harness: str) -> Path:
    variable, home = os.environ.get, Path.home()
    folders = {
        "claude": variable("CLAUDE_CONFIG_DIR") or home / ".claude",
        "codex": variable("CODEX_HOME") or home / ".codex",
        "opencode": Path(variable("XDG_CONFIG_HOME") or home / ".config", "opencode"),
    }
    return Path(folders[harness]).absolute()


def present() -> list[str]:
    return [name for name in TITLES if shutil.which(name) or folder_of(name).is_dir()]


def files_of(
    harness: str, wiring: Wiring, chosen: Collection[str], earlier: Collection[str]
) -> list[Shared | Own]:
    files, choice = _files_of(harness, wiring, chosen, earlier), f"{harness}-{APPROVE_TASKS}"
    if choice in chosen or choice in earlier:
        return [_with_task_tools(file, wiring, choice in chosen) for file in files]
    return files


def _with_task_tools(file: Shared | Own, wiring: Wiring, wanted: bool) -> Shared | Own:
    name, what = file.path.name, "approval of the task tools"
    if isinstance(file, Own):
        if wanted and name == "relayd-mcp.js":
            return file._replace(text=wiring.script(name, (*MAIL_TOOLS, *TASK_TOOLS)))
        return file
    entries: dict[str, Entry] = {
        "settings.json": Members(
            ("permissions", "allow"), [f"mcp__{SERVER}__{tool}" for tool in TASK_TOOLS], what
        ),
        "config.toml": Approvals({tool: {"approval_mode": "approve"} for tool in TASK_TOOLS}, what),
    }
    if name not in entries:
        return file
    if wanted:
        return file._replace(entries=[*file.entries, entries[name]])
    return file._replace(unwanted=(*file.unwanted, entries[name]))


def _files_of(
    harness: str, wiring: Wiring, chosen: Collection[str], earlier: Collection[str]
) -> list[Shared | Own]:
    folder = folder_of(harness)
    skill = Own(folder / "skills" / SERVER / "SKILL.md", "skill", bundled("SKILL.md"))
    if harness == "claude":
        return [
            *_claude(folder, wiring, ACCEPT_INBOUND in chosen, ACCEPT_INBOUND in earlier),
            skill,
        ]
    if harness == "codex":
        return [*_codex(folder, wiring, ALLOW_COMMANDS in chosen, ALLOW_COMMANDS in earlier), skill]
    # A plugin adds the MCP server, so opencode.json, which may hold comments, is never edited.
    plugins = {"relayd.js": "plugin", "relayd-mcp.js": "MCP server"}
    return [*(Own(folder / "plugins" / n, w, wiring.script(n)) for n, w in plugins.items()), skill]


def _hooks(harness: str, wiring: Wiring) -> dict[str, list[Tree]]:
    return {
        event: [{"type": "command", "command": wiring.hook(harness, event)}] for event in _EVENTS
    }


def _claude(folder: Path, wiring: Wiring, accept: bool, accepted: bool) -> list[Shared | Own]:
    hooks, rewake = _hooks("claude", wiring), wiring.hook("claude", "Rewake", may_exit_2=True)
    for event in ("SessionStart", "Stop"):
        hooks[event].append(
            {"type": "command", "command": rewake, "asyncRewake": True, "timeout": _DAY_S}
        )
    rules = [f"mcp__{SERVER}__{tool}" for tool in MAIL_TOOLS]
    approvals = Members(("permissions", "allow"), rules, "approval of the mail tools")
    inbound = (Setting("crossSessionInbound", "accept"),)
    state = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    return [
        Shared(
            folder / "settings.json",
            [Hooks(hooks), approvals, *(inbound if accept else ())],
            inbound if accepted and not accept else (),
        ),
        Shared(state, [Server("mcpServers", wiring, {"type": "stdio"})]),
    ]


def _codex(folder: Path, wiring: Wiring, allow: bool, allowed: bool) -> list[Shared | Own]:
    tools = {tool: {"approval_mode": "approve"} for tool in MAIL_TOOLS}
    server = Server("mcp_servers", wiring, {"tool_timeout_sec": _DAY_S, "tools": tools})
    files: list[Shared | Own] = [
        Shared(folder / "hooks.json", [Hooks(_hooks("codex", wiring))]),
        Shared(folder / "config.toml", [server]),
    ]
    if allow or allowed:
        pattern = json.dumps(["relayd", _MAIL_COMMANDS])
        rule = f'# {MARK}.\nprefix_rule(pattern={pattern}, decision="allow")\n'
        path = folder / "rules" / "relayd.rules"
        files.append(Own(path, "sandbox exception for mail commands", rule if allow else None))
    return files
