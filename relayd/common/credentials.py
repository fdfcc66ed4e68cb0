"""This module warns of a text that seems to hold a credential.

A pattern is compiled only if its clue is in the text, so an ordinary send pays nothing.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from relayd.common.names import short_id


class CredentialPattern(NamedTuple):
    kind: str
    clues: tuple[str, ...]  # in lower case; every match holds one
    pattern: str


# A value with letters and digits, and not a call, a path or the name of a variable.
_VALUE = (
    r"(?![$<{%/~.])(?=[^\s'\"]{0,99}\d)(?=[^\s'\"]{0,99}[a-z])"
    r"[\w+/=!@#%^&*~-]{8,}+(?!\.\w|[(\[])"
)
_KEYWORDS = ("password", "passwd", "secret", "token", "api_key", "api-key", "apikey", "access_key")
# An export uses these too: detect-secrets finds only a key's first line, and none of these tokens.
PATTERNS = (
    CredentialPattern(
        "Private Key",
        ("private key",),
        r"(?s)-----BEGIN [\w ]{0,40}PRIVATE KEY[\w ]{0,40}-----.*?(?:-----END [\w ]*-----|\Z)",
    ),
    CredentialPattern(
        "API Key",
        ("sk-", "github_pat_"),
        r"\b(?:sk-(?:ant|proj|svcacct|admin|or-v1)-|github_pat_)[\w-]{20,}",
    ),
    CredentialPattern("Bearer Token", ("bearer ",), r"(?<=Bearer )[\w.~+/=-]{16,}"),
    CredentialPattern("relayd Invitation", ("relayd1-",), r"\brelayd1-[\w-]{40,}"),
)
# For these an export has detect-secrets, which finds more but is slow to load.
_COMMON_PATTERNS = (
    CredentialPattern("AWS Access Key", ("akia", "asia"), r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    CredentialPattern(
        "GitHub Token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"\bgh[pousr]_\w{30}"
    ),
    CredentialPattern("GitLab Token", ("glpat-",), r"\bglpat-[\w-]{20}"),
    CredentialPattern("Slack Token", ("xox",), r"\bxox[abeoprs]-\d+-[\w-]{8}"),
    CredentialPattern("Slack Webhook", ("hooks.slack",), r"\.com/services/T\w+/B\w+/\w{8}"),
    CredentialPattern(
        "API Key",
        ("sk-", "k_live_", "sk_test_", "aiza", "npm_", "hf_", "pypi-age", "sg."),
        r"\b(?:(?:sk-|[rs]k_live_|sk_test_)[A-Za-z0-9]{20}|(?:npm|hf)_[A-Za-z0-9]{30}"
        r"|AIza[\w-]{35}|pypi-AgE[\w-]{50}|SG\.[\w-]{22}\.[\w-]{43})",
    ),
    CredentialPattern(
        "Authorization Header",
        ("authorization",),
        r"(?i)authorization['\"]?: {0,9}['\"]?(?:basic|bearer|token) [\w.~+/=-]{16}",
    ),
    CredentialPattern("JSON Web Token", (".eyj",), r"\beyJ[\w-]{8,500}\.eyJ[\w-]{8,4000}\.[\w-]"),
    CredentialPattern(
        "Password in a URL", ("://",), r"://[^\s:/@]{0,100}:(?![$<{%*])[^\s/@]{3,200}@\w"
    ),
    CredentialPattern(
        "Password or Key",
        _KEYWORDS,
        rf"(?i)(?:{'|'.join(_KEYWORDS)})(?:_?key)?['\"]?[ \t]{{0,9}}[:=][ \t]{{0,9}}['\"]?{_VALUE}",
    ),
)


def _kinds_in(text: str) -> Iterator[str]:
    lowered = text.lower()
    for kind, clues, pattern in (*PATTERNS, *_COMMON_PATTERNS):
        if any(clue in lowered for clue in clues) and re.search(pattern, text):
            yield kind


def credential_warnings(erasable: bytes | None, *texts: str | None) -> list[str]:
    """`erasable` is the id that `erase` takes, if any. The warning never quotes the text."""
    kind = next(_kinds_in("\n".join(filter(None, texts))), None)
    if kind is None:
        return []
    erasing = f", and run `relayd erase {short_id(erasable)}`" if erasable else ""
    return [
        f"This looks like it holds a credential ({kind}), and every node of the team gets a "
        f"copy. If it does, revoke the credential{erasing}."
    ]
