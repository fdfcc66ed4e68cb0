"""This module finds the part of a message that shows why it was found."""

from bisect import bisect_right
from collections.abc import Sequence

from relayd.common.text import one_line, strip_ansi
from relayd.mail.messages import Message
from relayd.search.tokenizer import Phrase, fold

_BEFORE = 50
_LENGTH = 180


def snippet(message: Message, phrases: Sequence[Phrase]) -> str:
    """One line, around the first match in the body, else in the summary, else in the subject."""
    body = strip_ansi(message.body)  # before the cut, which could leave half of one
    for text in (body, strip_ansi(message.summary or ""), strip_ansi(message.subject)):
        folded = fold(text)
        if spans := [span for phrase in phrases if (span := phrase.find(folded))]:
            return _around(text, _near(text, min(spans)[0]))
    return _around(body, 0)


def highlights(line: str, phrases: Sequence[Phrase]) -> list[tuple[int, int]]:
    """The matches in a short text, in order and apart."""
    folded, spans = fold(line), []
    for phrase in phrases:
        end = 0
        while span := phrase.find(folded, end):
            spans.append(span)
            end = span[1]

    def unfolded(offset: int) -> int:
        return bisect_right(range(len(line) + 1), offset, key=lambda n: len(fold(line[:n]))) - 1

    merged: list[tuple[int, int]] = []
    for start, end in sorted((unfolded(start), unfolded(end)) for start, end in spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif start < end:
            merged.append((start, end))
    return merged


def _near(text: str, offset: int) -> int:
    """About where an offset into the folded text is, with each part of a long body folded once."""
    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        if (length := len(fold(text[low:middle]))) <= offset:
            low, offset = middle, offset - length
        else:
            high = middle
    return low


def _around(text: str, match: int) -> str:
    start = max(0, match - _BEFORE)
    if start:
        start = text.find(" ", start, match) + 1 or start
    end = start + _LENGTH
    return "…" * (start > 0) + one_line(text[start:end]) + "…" * (end < len(text))
