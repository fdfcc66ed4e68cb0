"""This module finds spawned agents that cannot reach the macOS Keychain."""

import os
from collections.abc import Iterator

from relayd.common.problem import Problem
from relayd.seats import bindings
from relayd.store.node import Node
from relayd.system.desktop import has_keychain
from relayd.system.process_tree import environment_of

_OTHER_LOGINS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")


def keychain_problems(node: Node) -> Iterator[Problem]:
    """On a Mac, Claude Code keeps its login in the Keychain, which is closed to SSH logins."""
    held = bindings.active(node) if has_keychain() else []
    spawned = (b for b in held if b.spawned_by and b.harness == "claude")
    if seats := [b.seat for b in spawned if _lacks_keychain(environment_of(b.agent))]:
        yield Problem(
            f"Claude Code may not be logged in as {', '.join(seats)}: its tmux was started "
            "from an SSH login, and cannot reach the Keychain.",
            "Stop every spawned agent. At the Mac's own screen, run `relayd service install`, "
            "then spawn them again.",
        )


def _lacks_keychain(environment: dict[str, str]) -> bool:
    usual = os.path.join(environment.get("HOME", ""), ".claude")
    in_file = os.path.join(environment.get("CLAUDE_CONFIG_DIR") or usual, ".credentials.json")
    has_login = any(map(environment.get, _OTHER_LOGINS)) or os.path.exists(in_file)
    # tmux renews SSH_CONNECTION for each session. SSH_CLIENT stays as its server got it.
    return "SSH_CLIENT" in environment and not has_login
