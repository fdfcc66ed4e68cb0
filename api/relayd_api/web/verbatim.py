"""These parser rules keep Markdown from eating the characters of code that has no fence."""

import re
from collections.abc import Iterator
from itertools import groupby

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline

_DIFF_LINE = (
    r"(?:[-+ \t\\]|@@|diff |index |(?:new|old|deleted) (?:file )?mode |similarity |rename |Binary )"
)
_BLOCKS = re.compile(
    rf"^(?P<diff>(?:diff --git |--- .*\n\+\+\+ |@@ -\d).*(?:\n\n?{_DIFF_LINE}.*)*)"
    r"|^(?P<pytb>Traceback \(most recent call last\):(?:\n[ \t].*)*(?:\n\w.*)?)"
    r"|^(?P<python>>>> .*(?:\n(?!```).+)*)"
    r"|^(?P<conflict><{7} .*(?:\n(?!>{7}|```).*)*(?:\n>{7}.*)?)"
    r"|^(?P<crontab>\*(?: +[\d*,/-]+){3} +[\w*,/-]+(?: .*)?)$",
    re.MULTILINE,
)
_NO_BULLETS = ("+ ", "+\t", "-    ")  # Lists are seldom written so, and diffs often are.
_BEFORE_OPENING = re.compile(r"[\s(\[\"'“\u2018—*~]|[^\x00-\u2e7f]")
_AFTER_CLOSING = re.compile(r"[.,:;!?)\]\"'”\u2019*~]*(?:\s|$)|['\u2019-]\w|—|\]\(|[^\x00-\u2e7f]")


def _signed_lines(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each piece of a diff that has no header."""
    start = 0
    for _, group in groupby(lines, key=lambda line: line.startswith(("-", "+", " ", "\t"))):
        run = list(group)
        signs = {line[:1] for line in run}
        if {"-", "+"} <= signs or any(line.startswith(_NO_BULLETS) for line in run):
            yield start, start + len(run)
        start += len(run)


def _find_blocks(state: StateCore) -> None:
    blocks = {start: (end, "diff") for start, end in _signed_lines(state.src.split("\n"))}
    line = position = 0
    for found in _BLOCKS.finditer(state.src):
        line += state.src.count("\n", position, found.start())
        position = found.start()
        blocks[line] = line + found[0].count("\n") + 1, found.lastgroup or ""
    state.env["blocks"] = blocks


def _push_code(state: StateBlock, start: int, language: str = "") -> None:
    token = state.push("fence", "code", 0)
    token.info, token.content = language, state.getLines(start, state.line, state.blkIndent, False)


def _block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if not (found := state.env["blocks"].get(start)):
        return False
    if not silent:
        state.line = min(found[0], end)
        _push_code(state, start, found[1])
    return True


def _paragraph(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Indented lines are code or a program's output."""
    first = len(state.tokens)
    rules_block.paragraph(state, start, end, silent)
    if re.search(r"\n(?:  |\t)", state.tokens[first + 1].content):
        del state.tokens[first:]
        _push_code(state, start)
    return True


def _heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """One `#` may start a comment, so it is kept, and makes a heading only between blank lines."""
    line = state.src[state.bMarks[start] + state.tShift[start] : state.eMarks[start]]
    if line.startswith("##"):
        return rules_block.heading(state, start, end, silent)
    if silent or (start + 1 < end and not state.isEmpty(start + 1)):
        return False
    if is_heading := rules_block.heading(state, start, end, silent):
        state.tokens[-2].content = line.rstrip()
    return is_heading


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A table would drop the cells that its heading has no column for."""
    first = len(state.tokens)
    is_table = rules_block.table(state, start, end, silent)
    if is_table and not silent:
        rows = state.getLines(start, state.line, state.blkIndent, False).split("\n")
        widths = [
            len(escapedSplit(row.strip().removeprefix("|").removesuffix("|"))) for row in rows
        ]
        if max(widths) > widths[0]:
            del state.tokens[first:]
            _push_code(state, start)
    return is_table


def _reference(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A link's definition is shown as well as used."""
    is_reference = rules_block.reference(state, start, end, silent)
    if is_reference and not silent:
        _push_code(state, start)
    return is_reference


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Only stars around whole words mark up. The rest belong to names, globs and sums."""
    start, first, text = state.pos, len(state.delimiters), state.src
    if text[start] != "*" or not rules_inline.emphasis.tokenize(state, silent):
        return False
    before, after = text[start - 1] if start else " ", text[state.pos : state.pos + 1]
    opens = bool(_BEFORE_OPENING.match(before)) and after not in "./,)"
    closes = before not in "/\\(_" and bool(_AFTER_CLOSING.match(text, state.pos))
    for delimiter in state.delimiters[first:]:
        delimiter.open &= opens
        delimiter.close &= closes
    return True


def keep_characters(parser: MarkdownIt) -> None:
    """Backslashes, entities and a line of dashes under a text also stay as they were written."""
    parser.disable(["escape", "entity", "lheading"])
    parser.core.ruler.before("block", "find_blocks", _find_blocks)
    rules = parser.block.ruler
    rules.before("table", "verbatim", _block, {"alt": ["paragraph", "blockquote", "list"]})
    rules.at("table", _table, {"alt": ["paragraph", "reference"]})
    rules.at("heading", _heading, {"alt": ["paragraph", "reference", "blockquote"]})
    rules.at("reference", _reference)
    rules.at("paragraph", _paragraph)
    parser.inline.ruler.at("emphasis", _emphasis)
