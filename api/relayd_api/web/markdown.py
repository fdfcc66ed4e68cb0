"""Other people's Markdown as HTML that loads nothing and runs nothing."""

from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from relayd.text import inert


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


def _link(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> Any:
    link = tokens[index]
    link.attrs |= {"rel": "noopener noreferrer", "target": "_blank", "title": link.attrs["href"]}
    return renderer.renderToken(tokens, index, *rest)


def _cell(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> Any:
    if style := tokens[index].attrs.pop("style", None):  # the policy allows no inline style
        tokens[index].attrs["class"] = str(style).replace("text-align:", "align-")
    return renderer.renderToken(tokens, index, *rest)


# Without its rule, an image is a link.
_PARSER = _Parser("js-default", {"breaks": True}).disable("image")
_PARSER.add_render_rule("link_open", _link)
_PARSER.add_render_rule("th_open", _cell)
_PARSER.add_render_rule("td_open", _cell)
_LONGEST_PARSED = 100_000  # characters; the parser would hold up the daemon


def markdown(text: str) -> Markup:
    if len(text) > _LONGEST_PARSED:
        return Markup("<pre>{}</pre>").format(inert(text))
    return Markup(_PARSER.render(inert(text)))


def prose(text: str) -> Markup:
    """One of relayd's own sentences, in which only `commands` are marked up."""
    parts = inert(text).split("`")
    if len(parts) % 2 == 0:
        return escape(inert(text))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if n % 2 else part for n, part in enumerate(parts))
