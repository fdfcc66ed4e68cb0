"""This module changes a settings file, and keeps the way in which its owner saves it."""

import codecs
import copy
import difflib
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from relayd.common.parsing import reject_deep_nesting
from relayd.harness_api.settings_entries import SettingsTree, UnexpectedSettings

SettingsEdit = Callable[[SettingsTree], None]


class SettingsFormat(NamedTuple):
    """A format parses and edits one kind of file. A harness may bring its own, such as YAML."""

    # This parses the text, which may be empty, or raises ValueError.
    loads: Callable[[str], SettingsTree]
    # Given the text, an edit and the settings that must result, this returns the new text.
    edit: Callable[[str, SettingsEdit, SettingsTree], str]

    def read(self, path: Path) -> SettingsTree:
        return self.parse(read_if_exists(path))

    @reject_deep_nesting()
    def parse(self, content: bytes | None) -> SettingsTree:
        return self.loads((content or b"").decode("utf-8-sig"))

    @reject_deep_nesting()
    def rewrite(self, content: bytes | None, change: SettingsEdit) -> bytes | None:
        """Return the very same bytes if the change makes no difference. May raise ValueError."""
        tree = self.parse(content)
        changed = copy.deepcopy(tree)
        change(changed)
        if changed == tree:
            return content
        text = (content or b"").decode("utf-8-sig")
        crlf = 0 < text.count("\r\n") == text.count("\n")
        text = self.edit(text.replace("\r\n", "\n") if crlf else text, change, changed)
        text = text.replace("\n", "\r\n") if crlf else text
        mark = codecs.BOM_UTF8 if (content or b"").startswith(codecs.BOM_UTF8) else b""
        # JavaScript saves half a surrogate pair as an escape, and this writes the same one back.
        return mark + text.encode(errors="backslashreplace")


def read_if_exists(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _load_json(text: str) -> SettingsTree:
    tree = json.loads(text.strip() or "{}")
    if not isinstance(tree, dict):
        raise UnexpectedSettings("it is not a JSON object")
    return tree


def _edit_json(text: str, _: SettingsEdit, tree: SettingsTree) -> str:
    indent = re.search(r"(?m)^[ \t]+", text)
    ending = text[len(text.rstrip()) :] if text.strip() else "\n"
    return json.dumps(tree, indent=indent[0] if indent else 2, ensure_ascii=False) + ending


def _edit_toml(text: str, change: SettingsEdit, expected: SettingsTree) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    change(document)
    edited = with_comments(text, tomlkit.dumps(document))
    if tomllib.loads(edited) != expected:
        raise UnexpectedSettings(
            "its layout cannot be edited safely; write its tables with [headers]"
        )
    return edited


def with_comments(old: str, new: str) -> str:
    """Put back lost comments: a library deletes a table with those that introduce the next."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    matcher, lines = difflib.SequenceMatcher(None, before, after, autojunk=False), []
    for verb, start, end, new_start, new_end in matcher.get_opcodes():
        lines += after[new_start:new_end]
        if verb != "equal":
            comments = (line for line in before[start:end] if line.lstrip().startswith("#"))
            lines += [
                line for line in comments if new.count(line.strip()) < old.count(line.strip())
            ]
    return "".join(lines)


JSON = SettingsFormat(_load_json, _edit_json)
TOML = SettingsFormat(tomllib.loads, _edit_toml)
