"""This module parses the query language.

Whatever is not a filter is text, so there are no syntax errors.
"""

import re
import unicodedata
from typing import NamedTuple

from relayd.common.text import require_text
from relayd.search.tokenizer import fold
from relayd_auth.errors import BadInput

MAX_QUERY = 1000
_EXAMPLES = {
    "from": "alice",
    "to": "bob",
    "team": "shop",
    "node": "laptop",
    "subject": "release",
    "after": "7d",
    "before": "2026-09-01",
    "id": "3fa4c2",
    "thread": "3fa4c2",
    "is": "unread",
}
# A minus excludes only before a word or a phrase, so `--force` and `->` are text.
_TERM = re.compile(
    rf"""(?P<minus>-(?=[\w.]|"[^"]+"))?
    (?:(?P<field>(?ai:{"|".join(_EXAMPLES)})):(?!:))?
    (?:["\u201c](?P<quoted>[^"\u201c\u201d]+)["\u201d](?!\S)|(?P<bare>\S*))""",
    re.VERBOSE,
)


class QueryTerm(NamedTuple):
    field: str  # empty for plain text
    value: str
    wanted: bool  # False after a minus


def parse(query: str) -> list[QueryTerm]:
    require_text(query, "query", characters=MAX_QUERY)
    terms = []
    for found in _TERM.finditer(query):
        field, value = (found["field"] or "").lower(), found["quoted"] or found["bare"]
        if field not in ("", "subject"):
            value = unicodedata.normalize("NFKC", value).strip()
        if fold(value).strip():
            terms.append(QueryTerm(field, value, not found["minus"]))
        elif field:
            raise BadInput(
                f"Nothing follows {field}: in the query.",
                f"Write it like {field}:{_EXAMPLES[field]}, or put it in quotes to find that text.",
            )
    if not terms:
        raise BadInput("The query is empty.", "Give a word, or a filter such as from:alice.")
    return terms
