"""This module edits Hermes's config.yaml, and leaves the user's lines as they are.

The YAML library is imported in the functions, since most machines have no such file.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import product
from typing import Any

from relayd.harness_api.settings_entries import SettingsTree, UnexpectedSettings
from relayd.harness_api.settings_files import SettingsEdit, SettingsFormat, with_comments

_INDENTS = tuple(product((2, 4), (2, 0, 4)))  # of a table's keys, and of a list's dashes


def _loads(text: str) -> SettingsTree:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        tree = YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    if not isinstance(tree, dict | None):
        raise UnexpectedSettings("it is not a table of settings")
    return _fill_blanks(tree or {})


def _fill_blanks(tree: SettingsTree) -> SettingsTree:
    """Hermes reads a key with nothing after it as an empty table or list."""
    for key in ("mcp_servers", "plugins"):
        if tree.get(key, True) is None:
            tree[key] = {}
    if isinstance(plugins := tree.get("plugins"), dict) and plugins.get("enabled", True) is None:
        plugins["enabled"] = []
    return tree


def _edit(text: str, change: SettingsEdit, expected: SettingsTree) -> str:
    """The library indents a whole file in one way, so only the lines that change are taken."""
    if not expected:
        return with_comments(text, "")
    text += "\n" if text and not text.endswith("\n") else ""
    text = re.sub(r"(?m)^(mcp_servers|plugins): +(?:null|~)(?=\s|$)", r"\1:", text)
    own_lines = set(text.splitlines())
    likeliest_first = sorted(
        _renderings(text, change), key=lambda pair: -len(own_lines & set(pair[0].splitlines()))
    )
    for before, after in likeliest_first:
        edited = with_comments(text, _carry_over(before, after, text))
        with suppress(ValueError):
            if _loads(edited) == expected:
                return edited
    raise UnexpectedSettings(
        "its layout cannot be edited safely; indent it by two spaces, end it with a newline, "
        "and leave out a closing `...`"
    )


def _renderings(text: str, change: SettingsEdit) -> Iterator[tuple[str, str]]:
    """Yield the settings before and after the change, in each usual indentation."""
    from ruamel.yaml import YAML

    def dump(tree: Any, keys: int, dashes: int) -> str:
        writer, output = YAML(), io.StringIO()
        writer.width = 2**20
        writer.indent(mapping=keys, sequence=dashes + 2, offset=dashes)
        if tree:
            writer.dump(tree, output)
        return output.getvalue()

    reader = YAML()
    reader.preserve_quotes = True
    before, after = reader.load(text), _fill_blanks(reader.load(text) or {})
    change(after)
    for indents in _INDENTS:
        yield dump(before, *indents), dump(after, *indents)


def _carry_over(before: str, after: str, text: str) -> str:
    """Make in `text` the change from `before`, which says the same in another layout."""
    old, new, own = (each.splitlines(keepends=True) for each in (before, after, text))
    start, as_written = "", [""] * len(old)
    for _, first, end, own_first, own_end in _compare(old, own):
        lines = own[own_first:own_end]
        if len(lines) == end - first:
            as_written[first:end] = lines
        elif end:
            as_written[end - 1] += "".join(lines)
        else:
            start = "".join(lines)
    return start + "".join(
        "".join(as_written[first:end] if verb == "equal" else new[new_first:new_end])
        for verb, first, end, new_first, new_end in _compare(old, new, exactly=True)
    )


def _compare(
    old: list[str], new: list[str], exactly: bool = False
) -> list[tuple[Any, int, int, int, int]]:
    if not exactly:
        old, new = [line.strip() for line in old], [line.strip() for line in new]
    return list(SequenceMatcher(None, old, new, autojunk=False).get_opcodes())


YAML_SETTINGS = SettingsFormat(_loads, _edit)
