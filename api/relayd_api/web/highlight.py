"""This module colours code and diffs with Pygments, and changes none of their characters."""

from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from relayd.common.text import escape_controls
from relayd_api.web.budget import MarkdownBudget, OverBudget

# The budget cannot stop a lexer within one match, so only these lexers run, on bounded text.
_MAX_CHARACTERS = 20_000
_MAX_LINE = 500
_ALIASES = {
    "bash": "sh shell zsh",
    "console": "shell-session",
    "css": "",
    "diff": "patch udiff",
    "go": "golang",
    "html": "htm",
    "javascript": "js mjs jsx",
    "json": "jsonl",
    "pytb": "traceback",
    "python": "py python3 pyi",
    "rust": "rs",
    "sql": "",
    "toml": "",
    "typescript": "ts tsx",
    "yaml": "yml",
}
_LANGUAGES = {alias: name for name, more in _ALIASES.items() for alias in (name, *more.split())}
_CLASSES: dict[tuple[str, ...], str] = {
    Token.Generic.Inserted: "added",
    Token.Generic.Deleted: "removed",
    Token.Generic.Heading: "keyword",
    Token.Generic.Subheading: "keyword",
    Token.Generic.Error: "error",
    Token.Generic.Prompt: "comment",
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Name.Tag: "keyword",
    Token.Name.Function: "defined",
    Token.Name.Class: "defined",
    Token.String: "string",
    Token.Number: "number",
}


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language)


@cache
def _class_of(kind: tuple[str, ...]) -> str:
    # A token's type is a tuple of names, from the general to the particular.
    return _CLASSES.get(kind) or (_class_of(kind[:-1]) if kind else "")


def _coloured(text: str, language: str) -> str:
    budget, tokens = MarkdownBudget(len(text)), []
    budget.check_time()
    for _, kind, value in _lexer(language).get_tokens_unprocessed(text + "\n"):
        budget.token()
        budget.check_time()
        tokens.append((_class_of(kind), value))
    if "".join(value for _, value in tokens) != text + "\n":  # some lexers drop what they reject
        return escape(text)
    html, left = [], len(text)
    for name, run in groupby(tokens, key=lambda token: token[0]):
        part = "".join(value for _, value in run)[:left]
        left -= len(part)
        html.append(f'<span class="{name}">{escape(part)}</span>' if name else escape(part))
    return "".join(html)


def code(text: str, language: str = "") -> Markup:
    """`language` is a name, or a file's. Other code, and what costs too much, has no colour."""
    shown = escape_controls(text)
    name = _LANGUAGES.get(PurePosixPath(language.lower()).name.rpartition(".")[2])
    is_small = len(shown) <= _MAX_CHARACTERS and max(map(len, shown.split("\n"))) <= _MAX_LINE
    html: str = escape(shown)
    if name and (is_small or name == "diff"):
        with suppress(OverBudget):
            html = _coloured(shown, name)
    return Markup(f'<pre class="code" tabindex="0"><code>{html}</code></pre>')
