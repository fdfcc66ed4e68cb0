"""This module renders other people's Markdown as HTML that loads nothing and runs nothing."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from relayd.common.text import escape_controls
from relayd_api.web.budget import MarkdownBudget, OverBudget
from relayd_api.web.highlight import code
from relayd_api.web.verbatim import keep_characters

_MAX_PARSED = 100_000  # characters
_MAX_DEPTH = 60  # at 100 the parser would drop the rest of the text
_SOURCE = Markup(
    '<button type="button" class="show-source" aria-label="Source" value="{}"></button>'
)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


class _CountedTokens(list[Token]):
    """The parser fills this list, which charges each token to the budget."""

    def __init__(self, budget: MarkdownBudget) -> None:
        self._budget = budget

    def append(self, token: Token) -> None:
        self._budget.token()
        super().append(token)


def _count_blocks(state: StateCore) -> None:
    state.tokens = _CountedTokens(state.env["budget"])


def _count_inlines(state: StateCore) -> None:
    for token in state.tokens:
        if token.type == "inline":
            token.children = _CountedTokens(state.env["budget"])


def _step(state: StateBlock | StateInline, *rest: Any) -> bool:
    """A rule that matches nothing. It is tried first, wherever the parser tries its rules."""
    state.env["budget"].step()
    if state.level > _MAX_DEPTH:
        raise OverBudget
    return False


def _link(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> Any:
    link = tokens[index]
    env["budget"].link(str(link.attrs["href"]))  # a reference is written out at each use
    address = link.attrs["href"]
    title = f"{address} {link.attrs.get('title', '')}".strip()
    env["budget"].link(title.removeprefix(str(address)))
    link.attrs |= {"rel": "noopener noreferrer", "target": "_blank", "title": title}
    text = str(escape(address)) if tokens[index + 1].type == "link_close" else ""
    return renderer.renderToken(tokens, index, options, env) + text


def _code(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    """What follows a fence's backticks is shown too, unless it can only be a language."""
    words, text = tokens[index].info.split(), tokens[index].content.removesuffix("\n")
    caption = Markup("<p>{}</p>").format(tokens[index].info)
    is_language = not words or (len(words) == 1 and words[0].isalnum() and text)
    return str(("" if is_language else caption) + code(text, words[0] if words else ""))


def _item(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> Any:
    if number := tokens[index].info:  # a browser would count by itself
        tokens[index].attrs["value"] = number
    return renderer.renderToken(tokens, index, *rest)


def _cell(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> Any:
    if style := tokens[index].attrs.pop("style", None):  # the policy allows no inline style
        tokens[index].attrs["class"] = str(style).replace("text-align:", "align-")
    return renderer.renderToken(tokens, index, *rest)


# Without its rule, an image is a link.
_PARSER = _Parser("js-default", {"breaks": True}).disable("image")
keep_characters(_PARSER)
_PARSER.add_render_rule("link_open", _link)
_PARSER.add_render_rule("fence", _code)
_PARSER.add_render_rule("code_block", _code)
_PARSER.add_render_rule("list_item_open", _item)
_PARSER.add_render_rule("table_open", lambda *_: '<table tabindex="0">')
_PARSER.add_render_rule("th_open", _cell)
_PARSER.add_render_rule("td_open", _cell)
_PARSER.core.ruler.before("block", "count_blocks", _count_blocks)
_PARSER.core.ruler.before("inline", "count_inlines", _count_inlines)
_PARSER.inline.ruler.before("text", "step", _step)
_PARSER.block.ruler.before(
    "verbatim", "step", _step, {"alt": ["paragraph", "reference", "blockquote", "list"]}
)


def _has_markup(html: str) -> bool:
    return bool(re.search(r"<(?!/?p>|br>)", html))


def markdown(text: str) -> Markup:
    """A text that is too long, or costs too much, is shown whole as plain text."""
    shown = escape_controls(text)
    if len(shown) <= _MAX_PARSED:
        with suppress(OverBudget):
            html = Markup(_PARSER.render(shown, {"budget": MarkdownBudget(len(shown))}))
            return html + _SOURCE.format(shown) if _has_markup(html) else html
    return Markup('<pre tabindex="0">{}</pre>').format(shown)


def prose(text: str) -> Markup:
    """One of relayd's own sentences, in which only `commands` are marked up."""
    parts = escape_controls(text).split("`")
    if len(parts) % 2 == 0:
        return escape(escape_controls(text))
    span = Markup("<code>{}</code>")
    return Markup().join(span.format(part) if n % 2 else part for n, part in enumerate(parts))
