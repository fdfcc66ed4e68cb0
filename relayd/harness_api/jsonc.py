"""This module edits JSON that may hold comments, and leaves all else in the text as it is."""

import json
import re
from typing import Any, NamedTuple

from relayd.harness_api.settings_entries import SettingsTree
from relayd.harness_api.settings_files import JSON, SettingsEdit, SettingsFormat

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"?|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)')
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    """A member of an object or a list lies at these offsets in the text."""

    key: str | None
    start: int
    value_start: int
    end: int
    value: Any


def _blank_comments(text: str) -> str:
    """Return plain JSON, in which everything has the same offset, line and column."""
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0][0] == '"' else re.sub(r"[^\n]", " ", found[0]), text
    )


def _next_value(plain: str, offset: int) -> int:
    between = _BETWEEN_VALUES.match(plain, offset)
    assert between
    return between.end()


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """Return what the bracket at this offset holds, and the offset of its closing one."""
    plain, members, end = _blank_comments(text), [], opening + 1
    while plain[start := _next_value(plain, end)] not in "]}":
        key, end = _decode(plain, start) if plain[opening] == "{" else (None, start)
        value_start = _next_value(plain, end)
        value, end = _decode(plain, value_start)
        members.append(_Member(key, start, value_start, end, value))
    return members, start


def _indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip())]


def _dump(value: Any, indent: str, step: str) -> str:
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", f"\n{indent}")


def _remove(text: str, opening: int, index: int) -> str:
    members, _ = _members(text, opening)
    member, plain = members[index], _blank_comments(text)
    start, end = member.start, member.end
    if index + 1 < len(members):
        comma = plain.index(",", end)
        text = text[:comma] + text[comma + 1 :]
    elif index:
        comma = plain.index(",", members[index - 1].end)
        text, start, end = text[:comma] + text[comma + 1 :], start - 1, end - 1
    before, after = text[:start].rstrip(), text[end:]
    if _blank_comments(before).endswith(" ") and not after.startswith("\n"):
        return text[:start] + after  # The line break before it may be what ends a comment.
    return before + after


def _append(text: str, opening: int, key: str | None, value: Any, step: str) -> str:
    members, closing = _members(text, opening)
    outer = _indent_at(text, opening)
    label = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
    before = text[:closing].rstrip()
    after = text[len(before) :] if members else f"\n{outer}{text[closing:]}"
    if members:
        before = f"{before[: members[-1].end]},{before[members[-1].end :]}"
    added = f"\n{outer}{step}{label}{_dump(value, outer + step, step)}"
    return before + added + after


def _surplus(members: list[_Member], wanted: Any) -> list[int]:
    """Return the indexes of the members to remove, last first."""
    indexes = range(len(members))[::-1]
    if isinstance(wanted, dict):
        return [index for index in indexes if members[index].key not in wanted]
    unwanted_first = sorted(indexes, key=lambda index: members[index].value in wanted)
    return sorted(unwanted_first[: max(len(members) - len(wanted), 0)], reverse=True)


def _patch(text: str, start: int, wanted: Any, step: str) -> str:
    """Return the text in which the value at this offset is the wanted one."""
    present, end = _decode(_blank_comments(text), start)
    if present == wanted:
        return text
    if type(present) is not type(wanted) or not isinstance(wanted, dict | list):
        return text[:start] + _dump(wanted, _indent_at(text, start), step) + text[end:]
    for index in _surplus(_members(text, start)[0], wanted):
        text = _remove(text, start, index)
    members, _ = _members(text, start)
    for index, member in reversed(list(enumerate(members))):
        value: Any = wanted[member.key] if isinstance(wanted, dict) else wanted[index]
        text = _patch(text, member.value_start, value, step)
    if isinstance(wanted, dict):
        missing = [(key, value) for key, value in wanted.items() if key not in present]
    else:
        missing = [(None, value) for value in wanted[len(members) :]]
    for key, value in missing:
        text = _append(text, start, key, value, step)
    return text


def _edit(text: str, change: SettingsEdit, wanted: SettingsTree) -> str:
    plain = _blank_comments(text)
    if plain == text:
        return JSON.edit(text, change, wanted)
    if not plain.strip():
        return f"{text.rstrip()}\n{JSON.edit('', change, wanted)}"
    step = re.search(r'(?m)^[ \t]+(?=")', text)
    return _patch(text, plain.index("{"), wanted, step[0] if step else "  ")


JSONC = SettingsFormat(lambda text: JSON.loads(_blank_comments(text)), _edit)
