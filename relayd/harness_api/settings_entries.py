"""These are the entries that relayd puts in settings files. Each can add and remove itself."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from relayd.harness_api.installation import (
    MCP_ARGUMENTS,
    MCP_SERVER_NAME,
    SETUP_MARKER,
    Installation,
)

SettingsTree = dict[str, Any]


class UnexpectedSettings(ValueError):
    """The settings parse, but hold something else where an entry belongs."""


class SettingsEntry(Protocol):
    """An entry edits parsed settings in place, so it works with any file format."""

    @property
    def what(self) -> str: ...

    def add(self, tree: SettingsTree) -> None: ...

    def remove(self, tree: SettingsTree, before: SettingsTree) -> None:
        """`before` is the settings as they were before setup; what is there is the user's."""

    def commands(self, tree: SettingsTree) -> list[str]:
        """Return the commands that this entry runs, as the settings have them now."""


def find(tree: Any, *keys: str) -> Any:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def ensure_path(tree: SettingsTree, keys: Sequence[str], kind: type) -> Any:
    """Return the list or table at these keys, and make it if it is missing."""
    for depth, key in enumerate(keys, 1):
        wanted = kind if depth == len(keys) else dict
        if key not in tree:
            tree[key] = wanted()
        tree = tree[key]
        if not isinstance(tree, wanted):
            noun = "a list" if wanted is list else "a table of settings"
            raise UnexpectedSettings(f"{'.'.join(keys[:depth])} is not {noun}")
    return tree


def _prune(tree: SettingsTree, before: SettingsTree, *keys: str) -> None:
    """Drop the containers on this path that were made for us and are now empty."""
    for depth in range(len(keys), 0, -1):
        path = keys[:depth]
        if find(tree, *path) in ({}, []) and find(before, *path) is None:
            del find(tree, *path[:-1])[path[-1]]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def own_hooks(tree: SettingsTree) -> Iterator[tuple[str, int, int, SettingsTree]]:
    """Yield each hook of relayd's with its event, its group's index and its own index."""
    events = find(tree, "hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for group_number, group in enumerate(_as_list(groups)):
            for number, hook in enumerate(_as_list(find(group, "hooks"))):
                if str(find(hook, "command")).endswith(SETUP_MARKER):
                    yield event, group_number, number, hook


def command_hooks(
    installation: Installation, harness: str, events: Iterable[str]
) -> dict[str, list[SettingsTree]]:
    """Return a hook for each event that runs `relayd hook HARNESS EVENT`."""
    return {
        event: [{"type": "command", "command": installation.hook(harness, event)}]
        for event in events
    }


class HookEntries(NamedTuple):
    """These hooks go in settings of the shape {"hooks": {EVENT: [{"hooks": [HOOK]}]}}."""

    wanted: dict[str, list[SettingsTree]]
    what: str = "hooks"
    # By event, the tools for which its hooks run: one pattern for all, or one for each hook.
    matchers: Mapping[str, str | tuple[str, ...]] = {}

    def add(self, tree: SettingsTree) -> None:
        """Update existing hooks in place, since a harness may trust a hook by its position."""
        missing = {event: list(hooks) for event, hooks in self.wanted.items()}
        surplus = []
        for found in list(own_hooks(tree)):
            event, _, _, hook = found
            if missing.get(event):
                hook.update(missing[event].pop(0))
            else:
                surplus.append(found)
        _drop_hooks(tree, {}, surplus)
        for event, hooks in missing.items():
            matcher = self.matchers.get(event)
            if isinstance(matcher, tuple):
                for each, hook in zip(matcher[len(matcher) - len(hooks) :], hooks, strict=True):
                    group = {"matcher": each, "hooks": [hook]}
                    ensure_path(tree, ("hooks", event), list).append(group)
            elif hooks:
                only = {"matcher": matcher} if matcher else {}
                ensure_path(tree, ("hooks", event), list).append(only | {"hooks": hooks})

    def remove(self, tree: SettingsTree, before: SettingsTree) -> None:
        _drop_hooks(tree, before, list(own_hooks(tree)))

    def commands(self, tree: SettingsTree) -> list[str]:
        return [hook["command"] for *_, hook in own_hooks(tree)]


def _drop_hooks(
    tree: SettingsTree, before: SettingsTree, found: list[tuple[str, int, int, SettingsTree]]
) -> None:
    for event, group_number, number, _ in reversed(found):
        groups = tree["hooks"][event]
        del groups[group_number]["hooks"][number]
        if not groups[group_number]["hooks"]:
            del groups[group_number]
        _prune(tree, before, "hooks", event)


class McpServerEntry(NamedTuple):
    """This entry names `relayd mcp` in a table of servers that have a command, args and env."""

    table: str
    installation: Installation
    defaults: SettingsTree  # The user may change these.
    what: str = "MCP server"

    def add(self, tree: SettingsTree) -> None:
        if (found := find(tree, self.table, MCP_SERVER_NAME)) is not None and not _runs_relayd(
            found
        ):
            raise UnexpectedSettings(f"it already has another MCP server called {MCP_SERVER_NAME}")
        program, *arguments = self.installation.command
        wanted: SettingsTree = {"command": program, "args": [*arguments, *MCP_ARGUMENTS]}
        if found is None:
            variables = self.defaults.get("env", {}) | self.installation.environment
            environment = {"env": variables} if variables else {}
            ensure_path(tree, [self.table], dict)[MCP_SERVER_NAME] = (
                wanted | self.defaults | environment
            )
            return
        for key, value in wanted.items():
            if found.get(key) != value:
                found[key] = value
        fill_defaults(found, self.defaults)
        if self.installation.environment:
            ensure_path(found, ["env"], dict).update(self.installation.environment)
        elif find(found, "env", "RELAYD_HOME"):
            del found["env"]["RELAYD_HOME"]

    def remove(self, tree: SettingsTree, before: SettingsTree) -> None:
        if not _runs_relayd(find(tree, self.table, MCP_SERVER_NAME)):
            return
        if earlier := find(before, self.table, MCP_SERVER_NAME):
            tree[self.table][MCP_SERVER_NAME] = earlier
        else:
            del tree[self.table][MCP_SERVER_NAME]
            _prune(tree, before, self.table)

    def commands(self, tree: SettingsTree) -> list[str]:
        found = find(tree, self.table, MCP_SERVER_NAME)
        return [shlex.join(_argv(found))] if _runs_relayd(found) else []


def _argv(server: Any) -> list[str]:
    return [str(word) for word in (find(server, "command"), *_as_list(find(server, "args")))]


def _runs_relayd(server: Any) -> bool:
    return any(
        word == "mcp" and program.endswith(("relayd", "relayd_cli"))
        for program, word in pairwise(_argv(server))
    )


def fill_defaults(tree: SettingsTree, defaults: SettingsTree) -> None:
    for key, value in defaults.items():
        if key not in tree:
            tree[key] = value
        elif isinstance(value, dict) and isinstance(tree[key], dict):
            fill_defaults(tree[key], value)


class ListItems(NamedTuple):
    """This entry adds values to the list at these keys."""

    keys: tuple[str, ...]
    values: list[str]
    what: str

    def add(self, tree: SettingsTree) -> None:
        present = ensure_path(tree, self.keys, list)
        present.extend(value for value in self.values if value not in present)

    def remove(self, tree: SettingsTree, before: SettingsTree) -> None:
        present, theirs = _as_list(find(tree, *self.keys)), _as_list(find(before, *self.keys))
        # One at a time, so that the other items keep their comments.
        for value in [value for value in present if value in self.values and value not in theirs]:
            present.remove(value)
            _prune(tree, before, *self.keys)

    def commands(self, tree: SettingsTree) -> list[str]:
        return []


class SingleSetting(NamedTuple):
    """This entry sets one top-level key, and restores its earlier value when removed."""

    key: str
    value: str | bool

    @property
    def what(self) -> str:
        return f"{self.key} = {self.value}"

    def add(self, tree: SettingsTree) -> None:
        tree[self.key] = self.value

    def remove(self, tree: SettingsTree, before: SettingsTree) -> None:
        if tree.get(self.key) != self.value:
            return
        if self.key in before:
            tree[self.key] = before[self.key]
        else:
            del tree[self.key]

    def commands(self, tree: SettingsTree) -> list[str]:
        return []
