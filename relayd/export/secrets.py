"""This module finds where the secrets in a text are, by detect-secrets.

Nothing is checked over the network.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from relayd.common.credentials import PATTERNS

Span = tuple[int, int, str]

_LONG_WORD = re.compile(r"[A-Za-z0-9+/_=-]{32,}")
_TOKEN_REST = re.compile(r"[\w+/=-]*")
_ASSIGNED = (
    r"""\w{0,40}[\]'"]{0,2}[ \t]*+(?::=|=>|=|:)[ \t]*+(?:(["'`])(.{1,500}?)\1|([^\s"'`]{4,500}))"""
)
_SPACES = re.compile(" {3,}")
_WINDOW = 4000  # some patterns take quadratic time in a line's length


@cache
def _detectors() -> tuple[list[tuple[str, re.Pattern[str]]], re.Pattern[str], Any]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString
    from detect_secrets.plugins.keyword import DENYLIST

    plugins: dict[str, Any] = get_mapping_from_secret_type_to_class()
    patterns = [
        (kind, pattern)
        for kind, plugin in sorted(plugins.items())
        if "IP" not in kind.split()  # an address is a host
        for pattern in getattr(plugin, "denylist", ())
    ]
    keyword = re.compile(f"(?:{'|'.join(DENYLIST)}|token){_ASSIGNED}", re.IGNORECASE)
    return patterns, keyword, Base64HighEntropyString()


def _squeeze(text: str) -> tuple[str, Callable[[int], int]]:
    """The text with at most two spaces in a row, and what turns its offsets into the original's.

    Some patterns take cubic time in the length of a run of spaces.
    """
    cuts, removed = [], [0]
    for run in _SPACES.finditer(text):
        cuts.append(run.start() + 1 - removed[-1])
        removed.append(removed[-1] + len(run[0]) - 2)
    return _SPACES.sub("  ", text), lambda offset: offset + removed[bisect_left(cuts, offset)]


def _matches(kind: str, pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    rest = range(0)
    for start in range(0, len(text), _WINDOW // 2):
        for found in pattern.finditer(text, start, start + _WINDOW):
            if kind == "Basic Auth Credentials":
                yield found.span(1)
                continue
            # A pattern may match only the start of a token. A long token is scanned once.
            if found.end() not in rest:
                tail = _TOKEN_REST.match(text, found.end())
                rest = range(found.end(), (tail or found).end() + 1)
            yield found.start(), rest[-1]


def secrets_in(text: str) -> Iterator[Span]:
    patterns, keyword, entropy = _detectors()
    for kind, _, own in PATTERNS:
        yield from ((*found.span(), kind) for found in re.finditer(own, text))
    squeezed, place = _squeeze(text)
    for kind, pattern in patterns:
        yield from ((place(a), place(b), kind) for a, b in _matches(kind, pattern, squeezed))
    for found in keyword.finditer(text):
        value = found[2] or found[3]
        if value[0] not in "$<{%" and (
            found[2] or not value.rstrip(".,").isalpha() or "=" in found[0]
        ):
            yield *found.span(2 if found[2] else 3), "Secret Keyword"
    for found in _LONG_WORD.finditer(text):
        if entropy.calculate_shannon_entropy(found[0][:200]) > entropy.entropy_limit:
            yield *found.span(), "High Entropy String"
