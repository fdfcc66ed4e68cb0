"""This module defines names of teams, nodes, seats and tags, and how keys and ids are told apart in
print.
"""

import os
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TypeVar

from relayd_auth.errors import BadInput, NotFound

T = TypeVar("T")

MAX_NAME = 64
SHORT_ID = 12
_SUFFIX_DIGITS = 8
_PUNCTUATION = "._-"


def fold(text: str) -> str:
    """The one spelling that names are stored and compared in."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def _is_allowed(character: str) -> bool:
    # Marks are how many scripts write their vowels.
    return character in _PUNCTUATION or unicodedata.category(character)[0] in "LMN"


def parse_name(text: str, what: str) -> str:
    name = fold(text.strip())
    if not name:
        raise BadInput(f"The {what} name is empty.", "Give a name, such as `builder`.")
    if len(name) > MAX_NAME:
        raise BadInput(
            f"The {what} name has {len(name)} characters; the limit is {MAX_NAME}.", "Shorten it."
        )
    if not (all(map(_is_allowed, name)) and _is_canonical(name)):
        raise BadInput(
            f"{text!r} cannot be a {what} name.",
            "Use letters of any script or digits, with `.`, `_` and `-` between them.",
        )
    return name


def parse_foreign_name(text: str, what: str) -> str:
    """For a name that another node may have chosen, with letters too new for this interpreter."""
    name = fold(text.strip())
    return name if _is_canonical(name) else parse_name(text, what)


def require_canonical(name: str, what: str) -> None:
    """For names in received events, which every node must judge alike and none may rewrite."""
    if not _is_canonical(name):
        raise BadInput(
            f"The {what} name {name[: MAX_NAME + 1]!a} is not a name in its stored form."
        )


def _is_canonical(name: str) -> bool:
    """This asks no table that differs between releases of Python."""
    if len(name) > MAX_NAME:
        return False
    kinds = {_character_class(c) for c in name if c not in _PUNCTUATION}
    frozen = unicodedata.ucd_3_2_0
    known = "".join("-" if frozen.category(c) == "Cn" else c for c in name)
    return "L" in kinds and "X" not in kinds and frozen.normalize("NFC", known) == known


def _character_class(character: str) -> str:
    """L for a letter, a digit or what may become one, M for a mark, and X for the rest."""
    if character.isascii():
        return "L" if character.islower() or character.isdigit() else "X"
    starts, kinds = _character_ranges()
    return kinds[bisect_right(starts, ord(character)) - 1]


@cache
def _character_ranges() -> tuple[list[int], list[str]]:
    """Each word of the file is the first code point of a run, in hex, and then its kind."""
    with open(os.path.join(os.path.dirname(__file__), "name_characters.txt")) as file:
        words = file.read().split()
    return [int(word[:-1], 16) for word in words], [word[-1] for word in words]


def make_name(text: str, fallback: str) -> str:
    """The nearest valid name to something that was not chosen as one, such as a host name."""
    name = "".join(c if _is_allowed(c) else "-" for c in fold(text))[:MAX_NAME].strip("-")
    return name if _is_canonical(name) else fallback


def short_id(identifier: bytes) -> str:
    return identifier.hex()[:SHORT_ID]


def unique_labels(names: Mapping[bytes, str]) -> dict[bytes, str]:
    """Each name, with a suffix from its key where two share it."""
    uses = Counter(names.values())
    return {
        key: name if uses[name] == 1 else f"{name}~{key.hex()[:_SUFFIX_DIGITS]}"
        for key, name in names.items()
    }


def resolve_name(names: Mapping[bytes, str], text: str, what: str, if_unknown: str) -> bytes:
    """The key that `text` means: a name, a name with its suffix, or the start of the key."""
    name, _, suffix = fold(text.strip()).partition("~")
    found = [key for key in names if names[key] == name and key.hex().startswith(suffix)]
    if not found and not suffix and len(name) >= _SUFFIX_DIGITS:
        found = [key for key in names if key.hex().startswith(name)]
    if len(found) == 1:
        return found[0]
    if found:
        choices = ", ".join(sorted(unique_labels(names)[key] for key in found))
        raise BadInput(f"More than one {what} is called {name!r}.", f"Name one of: {choices}.")
    raise NotFound(f"There is no {what} {text!r}.", suggest(name, names.values()) or if_unknown)


def suggest(name: str, known: Iterable[str]) -> str:
    import difflib

    near = difflib.get_close_matches(name, sorted(set(known)), n=3)
    return f"Did you mean {' or '.join(near)}?" if near else ""


def id_range(prefix: str, what: str) -> tuple[bytes, bytes]:
    """The lowest and highest id that start with these hex digits."""
    digits = prefix.strip().lower()
    if not digits or len(digits) > 64 or set(digits) - set("0123456789abcdef"):
        raise NotFound(f"There is no {what} {prefix!r}.", "Give its id, or the id's first digits.")
    return bytes.fromhex(digits.ljust(64, "0")), bytes.fromhex(digits.ljust(64, "f"))


def require_unique(found: Sequence[T], what: str, prefix: str, if_none: NotFound) -> T:
    """Of those whose ids start with the prefix."""
    if len(found) > 1:
        raise BadInput(f"More than one {what} id starts with {prefix!r}.", "Give more digits.")
    if not found:
        raise if_none
    return found[0]
