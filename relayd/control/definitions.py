"""The agents that this machine can start. Only its own configuration names a command line."""

import os
import shutil

import msgspec

from relayd import config
from relayd.home import Home
from relayd.names import fold, suggest
from relayd.wake.terminals.terminal import search_path
from relayd_auth.errors import BadInput, NotFound


class Definition(config.Section, frozen=True):
    argv: tuple[str, ...]
    description: str = ""
    capabilities: tuple[str, ...] = ()  # become the seat's tags
    env: dict[str, str] = msgspec.field(default_factory=dict)

    def program(self) -> str | None:
        """None if it is not installed."""
        path = self.env.get("PATH") or search_path()
        return shutil.which(os.path.expanduser(self.argv[0]), path=path)


# No flags: each keeps the permission checks that its user has chosen.
_BUILT_IN = {
    "claude": Definition(("claude",), "Claude Code"),
    "codex": Definition(("codex",), "Codex"),
    "opencode": Definition(("opencode",), "OpenCode"),
}


def definitions(home: Home) -> dict[str, Definition]:
    own = config.section(home, "agent", dict[str, Definition])
    for name, definition in own.items():
        if not definition.argv:
            raise BadInput(
                f"{home.config}: the argv of [agent.{name}] is empty.", "Name a program."
            )
    return _BUILT_IN | {fold(name): definition for name, definition in own.items()}


def installed(home: Home, name: str) -> tuple[Definition, str]:
    """The definition, and its program."""
    known = definitions(home)
    if name not in known:
        listed = (
            f"There are: {', '.join(known)}. The owner adds more under [agent.NAME] in config.toml."
        )
        raise NotFound(f"There is no agent definition {name!r}.", suggest(name, known) or listed)
    if (program := known[name].program()) is None:
        raise NotFound(
            f"{name} is not installed: {known[name].argv[0]} is not on the daemon's PATH.",
            "Install it, then run `relayd down` and `relayd up` from a shell that finds it.",
        )
    return known[name], program


class Listed(msgspec.Struct):
    name: str
    description: str
    capabilities: tuple[str, ...]
    installed: bool


def listed(home: Home) -> list[Listed]:
    return [
        Listed(name, each.description, each.capabilities, each.program() is not None)
        for name, each in definitions(home).items()
    ]
