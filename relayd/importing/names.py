"""This module turns other tools' names into relayd's.

Each depends on its own spelling alone, so every machine and every later run agrees on it.
"""

import hashlib
from functools import lru_cache

from relayd.common.names import MAX_NAME, fold, make_name
from relayd.seats.manage import RELAYD


@lru_cache(maxsize=4096)
def team_name(text: str) -> str:
    return _nearest(text, "team")


@lru_cache(maxsize=4096)
def seat_name(text: str) -> str:
    name = _nearest(text, "seat")
    return f"{name}-imported" if name == RELAYD else name


def _nearest(text: str, what: str) -> str:
    name, folded = make_name(text, ""), fold(text)
    if name and len(folded) <= MAX_NAME:
        return folded if folded.strip("-") == name else name
    digest = hashlib.sha256(folded.encode(errors="surrogateescape")).hexdigest()[:8]
    return f"{name[: MAX_NAME - len(digest) - 1] or what}-{digest}"
