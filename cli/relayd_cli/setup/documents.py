"""Changing a JSON or TOML file, and keeping the way in which its owner saves it."""

import codecs
import copy
import difflib
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path

from relayd_cli.setup.entries import Tree, Unexpected

Change = Callable[[Tree], None]


def parse(path: Path, content: bytes | None) -> Tree:
    """Raises ValueError."""
    text = (content or b"").decode("utf-8-sig")
    tree = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text.strip() or "{}")
    if not isinstance(tree, dict):
        raise Unexpected("it is not a JSON object")
    return tree


def rewrite(path: Path, content: bytes | None, change: Change) -> bytes | None:
    """The very same bytes if the change makes no difference. Raises ValueError."""
    tree = parse(path, content)
    changed = copy.deepcopy(tree)
    change(changed)
    if changed == tree:
        return content
    text = (content or b"").decode("utf-8-sig")
    crlf = 0 < text.count("\r\n") == text.count("\n")
    text = text.replace("\r\n", "\n") if crlf else text
    text = _toml(text, change, changed) if path.suffix == ".toml" else _json(text, changed)
    mark = codecs.BOM_UTF8 if (content or b"").startswith(codecs.BOM_UTF8) else b""
    # JavaScript saves half a surrogate pair as an escape, and this writes the same one back.
    return mark + (text.replace("\n", "\r\n") if crlf else text).encode(errors="backslashreplace")


def _json(text: str, tree: Tree) -> str:
    indent = re.search(r"(?m)^[ \t]+", text)
    ending = text[len(text.rstrip()) :] if text.strip() else "\n"
    return json.dumps(tree, indent=indent[0] if indent else 2, ensure_ascii=False) + ending


def _toml(text: str, change: Change, expected: Tree) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    change(document)
    edited = _with_comments(text, tomlkit.dumps(document))
    if tomllib.loads(edited) != expected:
        raise Unexpected("its layout cannot be edited safely; write its tables with [headers]")
    return edited


def _with_comments(old: str, new: str) -> str:
    """tomlkit deletes a table together with the comments that introduce the next one."""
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
