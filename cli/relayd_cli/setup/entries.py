"""What relayd puts in an agent's settings. Each entry can add itself, and take itself back."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from relayd_cli.setup.wiring import MARK, SERVER, Wiring

Tree = dict[str, Any]


class Unexpected(ValueError):
    """The settings parse, but hold something else where an entry belongs."""


class Entry(Protocol):
    @property
    def what(self) -> str: ...

    def add(self, tree: Tree) -> None: ...

    def take_back(self, tree: Tree, before: Tree) -> None:
        """`before` is the settings as they were before setup; what is there is the user's."""

    def commands(self, tree: Tree) -> list[str]:
        """What the entry runs, as the settings have it now."""


def find(tree: Any, *keys: str) -> Any:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


def _reach(tree: Tree, keys: Sequence[str], kind: type) -> Any:
    for depth, key in enumerate(keys, 1):
        wanted = kind if depth == len(keys) else dict
        if key not in tree:
            tree[key] = wanted()
        tree = tree[key]
        if not isinstance(tree, wanted):
            noun = "a list" if wanted is list else "a table of settings"
            raise Unexpected(f"{'.'.join(keys[:depth])} is not {noun}")
    return tree


def _prune(tree: Tree, before: Tree, *keys: str) -> None:
    """Drop the containers on this path that were made for us and are now empty."""
    for depth in range(len(keys), 0, -1):
        path = keys[:depth]
        if find(tree, *path) in ({}, []) and find(before, *path) is None:
            del find(tree, *path[:-1])[path[-1]]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def own_hooks(tree: Tree) -> Iterator[tuple[str, int, int, Tree]]:
    """Each with its event, the number of its group, and its number in that."""
    events = find(tree, "hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for group_number, group in enumerate(_listed(groups)):
            for number, hook in enumerate(_listed(find(group, "hooks"))):
                if str(find(hook, "command")).endswith(MARK):
                    yield event, group_number, number, hook


class Hooks(NamedTuple):
    wanted: dict[str, list[Tree]]
    what: str = "hooks"

    def add(self, tree: Tree) -> None:
        """In place where they are there already, since Codex trusts hooks by their position."""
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
            if hooks:
                _reach(tree, ("hooks", event), list).append({"hooks": hooks})

    def take_back(self, tree: Tree, before: Tree) -> None:
        _drop_hooks(tree, before, list(own_hooks(tree)))

    def commands(self, tree: Tree) -> list[str]:
        return [hook["command"] for *_, hook in own_hooks(tree)]


def _drop_hooks(tree: Tree, before: Tree, found: list[tuple[str, int, int, Tree]]) -> None:
    for event, group_number, number, _ in reversed(found):
        groups = tree["hooks"][event]
        del groups[group_number]["hooks"][number]
        if not groups[group_number]["hooks"]:
            del groups[group_number]
        _prune(tree, before, "hooks", event)


class Server(NamedTuple):
    table: str
    wiring: Wiring
    defaults: Tree  # the user may change these
    what: str = "MCP server"

    def add(self, tree: Tree) -> None:
        if (found := find(tree, self.table, SERVER)) is not None and not _runs_relayd(found):
            raise Unexpected(f"it already has another MCP server called {SERVER}")
        program, *arguments = self.wiring.command
        wanted: Tree = {"command": program, "args": [*arguments, "mcp"]}
        if found is None:
            environment = {"env": self.wiring.environment} if self.wiring.environment else {}
            _reach(tree, [self.table], dict)[SERVER] = wanted | self.defaults | environment
            return
        for key, value in wanted.items():
            if found.get(key) != value:
                found[key] = value
        _fill(found, self.defaults)
        if self.wiring.environment:
            _reach(found, ["env"], dict).update(self.wiring.environment)
        elif find(found, "env", "RELAYD_HOME"):
            del found["env"]["RELAYD_HOME"]

    def take_back(self, tree: Tree, before: Tree) -> None:
        if not _runs_relayd(find(tree, self.table, SERVER)):
            return
        if earlier := find(before, self.table, SERVER):
            tree[self.table][SERVER] = earlier
        else:
            del tree[self.table][SERVER]
            _prune(tree, before, self.table)

    def commands(self, tree: Tree) -> list[str]:
        found = find(tree, self.table, SERVER)
        return [shlex.join(_argv(found))] if _runs_relayd(found) else []


def _argv(server: Any) -> list[str]:
    return [str(word) for word in (find(server, "command"), *_listed(find(server, "args")))]


def _runs_relayd(server: Any) -> bool:
    *start, last = _argv(server)
    return last == "mcp" and bool(start) and start[-1].endswith(("relayd", "relayd_cli"))


def _fill(tree: Tree, defaults: Tree) -> None:
    for key, value in defaults.items():
        if key not in tree:
            tree[key] = value
        elif isinstance(value, dict) and isinstance(tree[key], dict):
            _fill(tree[key], value)


class Members(NamedTuple):
    keys: tuple[str, ...]
    values: list[str]
    what: str

    def add(self, tree: Tree) -> None:
        present = _reach(tree, self.keys, list)
        present.extend(value for value in self.values if value not in present)

    def take_back(self, tree: Tree, before: Tree) -> None:
        present, theirs = _listed(find(tree, *self.keys)), _listed(find(before, *self.keys))
        kept = [value for value in present if value in theirs or value not in self.values]
        if kept != present:
            present[:] = kept
            _prune(tree, before, *self.keys)

    def commands(self, tree: Tree) -> list[str]:
        return []


class Approvals(NamedTuple):
    """More of the server's tools that Codex runs unasked. It follows the `Server`."""

    tools: Tree
    what: str

    def add(self, tree: Tree) -> None:
        _fill(_reach(tree, ("mcp_servers", SERVER, "tools"), dict), self.tools)

    def take_back(self, tree: Tree, before: Tree) -> None:
        for name, ours in self.tools.items():
            keys = ("mcp_servers", SERVER, "tools", name)
            if find(tree, *keys) == ours and find(before, *keys) is None:
                del find(tree, *keys[:-1])[name]

    def commands(self, tree: Tree) -> list[str]:
        return []


class Setting(NamedTuple):
    key: str
    value: str

    @property
    def what(self) -> str:
        return f"{self.key} = {self.value}"

    def add(self, tree: Tree) -> None:
        tree[self.key] = self.value

    def take_back(self, tree: Tree, before: Tree) -> None:
        if tree.get(self.key) != self.value:
            return
        if self.key in before:
            tree[self.key] = before[self.key]
        else:
            del tree[self.key]

    def commands(self, tree: Tree) -> list[str]:
        return []
