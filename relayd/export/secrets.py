"""Where the secrets in a text are, by detect-secrets. Nothing is checked over the network."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

Span = tuple[int, int, str]

# detect-secrets finds only a key's first line, and knows none of these tokens.
_OURS = {
    "Private Key": r"-----BEGIN [\w ]*PRIVATE KEY[\w ]*-----.*?(?:-----END [\w ]*-----|\Z)",
    "API Key": r"\b(?:sk-(?:ant|proj)-|github_pat_)[\w-]{20,}",
    "Bearer Token": r"(?<=Bearer )[\w.~+/=-]{16,}",
    "relayd Invitation": r"\brelayd1-[\w-]{40,}",
}
_LONG_WORD = re.compile(r"[A-Za-z0-9+/_=-]{32,}")
_TOKEN_REST = re.compile(r"[\w+/=-]*")
_ASSIGNED = (
    r"""\w{0,40}[\]'"]{0,2}[ \t]*(?::=|=>|=|:)[ \t]*(?:(["'`])(.{1,500}?)\1|([^\s"'`]{4,500}))"""
)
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


def secrets_in(text: str) -> Iterator[Span]:
    patterns, keyword, entropy = _detectors()
    for kind, own in _OURS.items():
        yield from ((*found.span(), kind) for found in re.finditer(own, text, re.DOTALL))
    for start in range(0, len(text), _WINDOW // 2):
        for kind, pattern in patterns:
            for found in pattern.finditer(text, start, start + _WINDOW):
                if kind == "Basic Auth Credentials":
                    yield *found.span(1), kind
                else:  # a pattern may match only the start of a token
                    rest = _TOKEN_REST.match(text, found.end())
                    yield found.start(), rest.end() if rest else found.end(), kind
    for found in keyword.finditer(text):
        value = found[2] or found[3]
        if value[0] not in "$<{%" and (
            found[2] or not value.rstrip(".,").isalpha() or "=" in found[0]
        ):
            yield *found.span(2 if found[2] else 3), "Secret Keyword"
    for found in _LONG_WORD.finditer(text):
        if entropy.calculate_shannon_entropy(found[0][:200]) > entropy.entropy_limit:
            yield *found.span(), "High Entropy String"
