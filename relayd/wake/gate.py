"""This module decides whether a screen may be typed into. `read` is pure; the rules are data."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal

import msgspec

from relayd.common import config
from relayd.common.home import Home
from relayd.harness_api.registry import catch_plugin_errors, harnesses
from relayd.terminals.screen import DIM, INVERSE, Screen
from relayd.wake.adapter import adapter_of
from relayd_auth.errors import BadInput

ScreenState = Literal["idle", "draft", "busy", "dialog", "unrecognised"]
_MOST_CAUTIOUS_FIRST = ("dialog", "busy", "draft", "idle")
_NEVER = "(?!)"


class ScreenRules(config.ConfigSection, frozen=True):
    """The rules are regular expressions, in which ^ and $ match at each row.

    docs/panes.md explains them.
    """

    composer: str
    busy: tuple[str, ...]
    dialog: tuple[str, ...]
    label: str = ""
    margin: str = ""
    placeholder: str = _NEVER
    chip: str = _NEVER
    busy_title: str = _NEVER
    dialog_title: str = _NEVER
    starting: str = _NEVER
    escape: str = _NEVER
    enter_pause_s: Annotated[float, msgspec.Meta(ge=0, le=2)] = 0

    def __post_init__(self) -> None:
        single = (self.margin, self.placeholder, self.chip, self.busy_title, self.dialog_title)
        for pattern in (
            self.composer,
            self.starting,
            self.escape,
            *single,
            *self.busy,
            *self.dialog,
        ):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
        if "text" not in re.compile(self.composer).groupindex:
            raise ValueError("`composer` needs a group (?P<text>...)")


class ScreenReading(msgspec.Struct, frozen=True):
    state: ScreenState
    harness: str | None = None
    label: str = "agent"
    typed: str | None = None  # the composer's rows, without a placeholder; None if it is not shown
    is_chip: bool = False  # all that it holds is the harness's stand-in for a long paste


@cache
def harness_screens() -> dict[str, dict[str, Any]]:
    """Return the rules that come with each harness, less any that are not valid."""
    tables = {}
    for name in harnesses():
        with catch_plugin_errors(name):
            if table := adapter_of(name).screen_rules():
                msgspec.convert(table, ScreenRules)
                tables[name] = table
    return tables


def screen_rules(home: Home) -> dict[str, ScreenRules]:
    """Ours and the owner's. A setting of theirs replaces that one setting of ours."""
    tables = dict(harness_screens())
    for name, harness in config.section(home, "harness", dict[str, dict[str, Any]]).items():
        if isinstance(screen := harness.get("screen"), dict):
            tables[name] = tables.get(name, {}) | screen
    described = {}
    for name, table in tables.items():
        try:
            described[name] = msgspec.convert(table, ScreenRules)
        except msgspec.ValidationError as error:
            where = f"{home.config}, under [harness.{name}.screen]"
            raise BadInput(f"{where}: {error}.", "Correct that file.") from None
    return described


def read(
    screen: Screen, harness: str | None, described: Mapping[str, ScreenRules]
) -> ScreenReading:
    """With no harness, every description is tried, and one that finds its composer comes first."""
    readings = [
        reading
        for name, description in described.items()
        if harness in (None, name)
        and (reading := _read_as(screen, name, description)).state != "unrecognised"
    ]
    readings = [each for each in readings if each.typed is not None] or readings
    if not readings:
        return ScreenReading("unrecognised")
    reading = min(readings, key=lambda each: _MOST_CAUTIOUS_FIRST.index(each.state))
    if len(readings) > 1:
        return msgspec.structs.replace(reading, harness=None, label="agent")
    return reading


def _read_as(screen: Screen, harness: str, rules: ScreenRules) -> ScreenReading:
    text = around = screen.text
    typed = None
    state: ScreenState = "unrecognised"
    if composer := next(reversed(list(re.finditer(rules.composer, text, re.M))), None):
        state, typed = _read_composer(screen, composer, rules)
        around = text[: composer.start("text")] + "\n" + text[composer.end("text") :]

    def shows(patterns: tuple[str, ...], title: str) -> bool:
        on_screen = any(re.search(pattern, around, re.M) for pattern in patterns)
        return on_screen or bool(re.search(title, screen.title))

    if shows(rules.dialog, rules.dialog_title):
        state = "dialog"
    elif shows(rules.busy, rules.busy_title):
        state = "busy"
    is_chip = bool(typed and re.fullmatch(rules.chip, typed.strip()))
    return ScreenReading(state, harness, rules.label or harness, typed, is_chip)


def _read_composer(
    screen: Screen, composer: re.Match[str], rules: ScreenRules
) -> tuple[ScreenState, str]:
    text, spans = composer.string, _rows(composer, rules.margin)
    typed = "\n".join(text[start:end].rstrip() for start, end in spans)
    styles = screen.styles
    ink = "".join(styles[at] for span in spans for at in range(*span) if not text[at].isspace())
    faint = re.fullmatch(f"{INVERSE}?{DIM}+", ink) and not re.search(rules.chip, typed)
    is_empty = bool(not typed or faint or re.fullmatch(rules.placeholder, typed))
    if screen.cursor:
        column, row = screen.cursor
        first, top = spans[0][0], text.count("\n", 0, spans[0][0])
        if row < top:  # something lies over the composer, and has the keyboard
            return "dialog", "" if is_empty else typed
        if row >= top + len(spans):  # what is left of a program that is no longer reading
            return "unrecognised", typed
        past_margin = column - _column(text, first)
        is_empty = (
            is_empty and row == top and 0 <= past_margin <= _dropped_margin(text, first, rules)
        )
    return ("idle", "") if is_empty else ("draft", typed)


def _dropped_margin(text: str, first: int, rules: ScreenRules) -> int:
    """How many spaces of the margin are missing: a capture drops those that end a row."""
    row = text[text.rfind("\n", 0, first) + 1 : first]
    if text[first : first + 1] not in ("", "\n"):
        return 0
    margin = re.match(rules.margin, row + "  ")
    return max(margin.end() - len(row), 0) if margin else 0


def _rows(composer: re.Match[str], margin: str) -> list[tuple[int, int]]:
    """Where each row's own text lies: after the margin, and no further right than the edge."""
    text, start, spans = composer.string, composer.start("text"), []
    has_edge = composer.groupdict().get("edge")
    width = _column(text, composer.end("edge")) if has_edge else len(text)
    for row in composer["text"].removesuffix("\n").split("\n"):
        skipped = re.match(margin, row)
        end = min(start + len(row), start - _column(text, start) + width)
        spans.append((start + (skipped.end() if skipped else 0), end))
        start += len(row) + 1
    return spans


def _column(text: str, offset: int) -> int:
    return offset - text.rfind("\n", 0, offset) - 1
