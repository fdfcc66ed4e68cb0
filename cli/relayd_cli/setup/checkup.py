"""The harnesses' part of `doctor`."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import partial

from relayd.home import Home
from relayd.status.checkup import Check, guarded
from relayd.status.model import Problem
from relayd_cli.setup import documents
from relayd_cli.setup.entries import Tree, find, own_hooks
from relayd_cli.setup.harnesses import Own, Shared, files_of, folder_of, present
from relayd_cli.setup.ledger import read_ledger
from relayd_cli.setup.planning import Step, plan_setup, read_if_any
from relayd_cli.setup.wiring import SERVER, Wiring


def check_harnesses(home: Home) -> list[Check]:
    checks = [c for name in present() for c in guarded(name, partial(_harness, home, name))]
    return checks or [Check("agents", "none of Claude Code, Codex and OpenCode was found")]


def _harness(home: Home, harness: str) -> list[Check]:
    steps = {step.path: step for step in plan_setup(home, [harness]).steps}
    chosen, fix = read_ledger(home).choices, f"Run `relayd setup --apply --harness {harness}`."
    check = Check(harness, f"set up in {folder_of(harness)}")
    for file in files_of(harness, Wiring.of(home), chosen, chosen):
        if step := steps.get(file.path):
            check.faults += [Problem(what, fix) for what in _lacks(file, step)]
            if step.edited:
                check.notes.append(f"You edited {file.path}; delete it for setup to renew it.")
    if harness == "codex":
        check.faults += _codex_faults()
    if harness == "claude" and _read("claude", "settings.json").get("disableAllHooks"):
        what = "Claude Code has disableAllHooks set, so it takes no seat by itself."
        check.faults.append(Problem(what, f"Remove that from {folder_of(harness)}/settings.json."))
    return [check]


def _lacks(file: Shared | Own, step: Step) -> Iterator[str]:
    if step.old == step.new:
        return
    if isinstance(file, Own):
        stale = "out of date, or for another installation or home"
        yield f"The {file.what}, {file.path}, is {stale if step.old else 'missing'}."
        return
    tree, wanted = (documents.parse(file.path, content) for content in (step.old, step.new))
    for entry in file.entries:
        if documents.rewrite(file.path, step.old, entry.add) != step.old:
            stale_lines = [c for c in entry.commands(tree) if c not in entry.commands(wanted)]
            if stale_lines:
                yield f"{file.path} has a stale path in the {entry.what}: {stale_lines[0]}"
            else:
                yield f"{file.path} lacks all or part of the {entry.what}."


def _read(harness: str, name: str) -> Tree:
    path = folder_of(harness) / name
    return documents.parse(path, read_if_any(path))


def _codex_faults() -> Iterator[Problem]:
    config, file = _read("codex", "config.toml"), folder_of("codex") / "hooks.json"
    untrusted = []
    for event, group, number, hook in own_hooks(_read("codex", file.name)):
        name = re.sub("(?<=.)([A-Z])", r"_\1", event).lower()
        keys = (f"{path}:{name}:{group}:{number}" for path in (file, file.resolve()))
        states = [find(config, "hooks", "state", key) for key in keys]
        digest = _trust_hash(name, hook["command"])
        if not any(
            find(s, "trusted_hash") == digest and find(s, "enabled") is not False for s in states
        ):
            untrusted.append(event)
    if untrusted:
        yield Problem(
            f"Codex does not trust, or has turned off, relayd's hooks: {', '.join(untrusted)}.",
            'Start Codex, and review them at "Hooks need review" or with /hooks.',
        )
    if find(config, "mcp_servers", SERVER, "enabled") is False:
        yield Problem(
            "Codex has relayd's MCP server turned off.",
            f"Remove `enabled = false` under [mcp_servers.{SERVER}] in its config.toml.",
        )


def _trust_hash(event: str, command: str) -> str:
    """As Codex records it: of the hook with its defaults filled in. A test holds it to the CLI."""
    timeout = 1 if event == "session_end" else 600
    hook = {"type": "command", "command": command, "timeout": timeout, "async": False}
    identity = {"event_name": event, "hooks": [hook]}
    packed = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(packed.encode()).hexdigest()}"
