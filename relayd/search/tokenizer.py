"""This module folds text, and cuts it into the words and punctuation that search compares."""

import re
import unicodedata
from itertools import pairwise
from typing import Literal

# Scripts without spaces between words, in which each letter counts as a word: Thai, Lao, Hangul,
# kana and Han.
_UNSPACED = (
    "\u0e01-\u0eff\u1100-\u11ff\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff"
    "\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"
)
# Accents, Hebrew and Arabic vowel points, and what is invisible. Voicing marks are not here.
_IGNORED = re.compile(
    "[\u0300-\u0337\u0339-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u0591-\u05bd\u05c1\u05c2\u064b-\u065f"
    "\u00ad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]"
)
# Unicode does not take these apart.
_PLAIN = dict(zip("øłđħ\u0131\u2018\u2019\u201c\u201d", "oldhi''\"\"", strict=True))
_UNPLAIN = re.compile(f"[{''.join(_PLAIN)}]")

# Compiling a class with those ranges takes milliseconds, so there is one, and no term has its own.
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
_WORD = re.compile(r"[^\W_]+")
_PUNCTUATION = re.compile(r"(?:[^\w\s]|_)(?<=(..))(?=(.))", re.DOTALL)
# Signs outside ASCII, among which is every combining mark.
_MANY_MARKS = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64}")


def _normalize(form: Literal["NFC", "NFKD"], text: str) -> str:
    """Sorting a run of combining marks takes quadratic time, so a long run is cut into parts."""
    cuts = [0, *(run.end() for run in _MANY_MARKS.finditer(text)), len(text)]
    return "".join(unicodedata.normalize(form, text[start:end]) for start, end in pairwise(cuts))


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    apart = _normalize("NFKD", _normalize("NFKD", text).casefold())
    plain = _UNPLAIN.sub(lambda found: _PLAIN[found[0]], _IGNORED.sub("", apart))
    return _normalize("NFC", plain)


def words(folded: str) -> list[str]:
    return _WORD.findall(_UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", folded))


def space_separated(folded: str) -> str:
    """What SQLite's `ascii` tokenizer cuts into the same words."""
    return folded if folded.isascii() else " ".join(words(folded))


def punctuation(folded: str) -> set[str]:
    """Each sign alone, and paired with either neighbour: `c++` has `+`, `c+` and `++`."""
    pieces = {
        piece
        for pair, following in set(_PUNCTUATION.findall(f" {folded} "))
        for piece in (pair, pair[1], pair[1] + following)
    }
    return {piece.strip() for piece in pieces}


def _continues_word(character: str) -> bool:
    return character.isalnum() and not _UNSPACED_RUN.match(character)


def _end_of_word(folded: str, inside: int) -> int:
    while inside < len(folded) and _continues_word(folded[inside]):
        inside += 1
    return inside


class Phrase:
    """A phrase is text to find.

    It begins and ends with whole words, and its punctuation is literal.
    """

    def __init__(self, text: str) -> None:
        parts = fold(text).split()
        self.text = " ".join(parts)
        self.words = words(self.text)
        # Whether the index's words alone decide a match.
        self.is_plain = self.words == parts and not (parts[1:] and _UNSPACED_RUN.search(self.text))
        pattern = ""
        for before, part in zip(["", *parts], parts, strict=False):
            if before:
                pattern += r"[\W_]+" if (before[-1] + part[0]).isalnum() else r"\s+"
            pattern += re.escape(part)
        self._pattern = re.compile(pattern)

    def find(self, folded: str, start: int = 0) -> tuple[int, int] | None:
        while found := self._pattern.search(folded, start):
            start, end = found.span()
            edges = (folded[start - 1 : start + 1] if start else "", folded[end - 1 : end + 1])
            if not any(len(pair) == 2 and all(map(_continues_word, pair)) for pair in edges):
                return start, end
            # No match can begin inside a word, so the rest of this one is passed over.
            inside = start and all(map(_continues_word, edges[0]))
            start = _end_of_word(folded, start) if inside else start + 1
        return None
