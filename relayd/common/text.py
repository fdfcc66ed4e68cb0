"""This module makes other people's text safe to show."""

import re

from relayd_auth.errors import BadInput, TooLarge

# These patterns are compiled on first use, which a plain `send` never reaches.
# Controls, and the marks that reverse the direction of what follows them.
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
# The escape sequences of ECMA-48: a control sequence, a string such as a title or a link's target,
# or a short one. A string with no end is left as text, since what follows it may be words.
_ESCAPES = (
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*(?:[@-~]|\Z)"
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\n\x90\x98\x9c-\x9f]*(?:\x07|\x1b\\|\x9c)"
    r"|\x1b[#%()*+]?[0-~]"
)


def strip_ansi(text: str) -> str:
    """A program's output without its colours, titles and cursor movements."""
    return re.sub(_ESCAPES, "", text)


def escape_controls(text: str) -> str:
    """Text that cannot act on a terminal: each control is shown as its escape."""
    return re.sub(_CONTROLS, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def escape_invisible(text: str) -> str:
    """For text that a person vouches for: what takes no room on a screen is shown as its escape."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    return " ".join(re.sub(_CONTROLS, " ", strip_ansi(text)).split())


def require_text(text: str, what: str, *, characters: int = 0, size: int = 0) -> None:
    """Refuse what is not UTF-8, or is longer than so many characters or bytes."""
    try:
        encoded = len(text.encode())
    except UnicodeEncodeError:
        raise not_utf8(what) from None
    if characters and len(text) > characters:
        raise TooLarge(
            f"The {what} has {len(text):,} characters; the limit is {characters:,}.", "Shorten it."
        )
    if size and encoded > size:
        raise too_many_bytes(what, size)


def not_utf8(what: str) -> BadInput:
    return BadInput(
        f"The {what} is not UTF-8 text.", "Convert it with iconv, or encode binary data as base64."
    )


def too_many_bytes(what: str, limit: int) -> TooLarge:
    return TooLarge(
        f"The {what} is over the limit of {limit / 2**20:g} MiB ({limit} bytes).",
        "Send it in parts, or send the path of a file.",
    )


def join_words(words: list[str], conjunction: str = "and") -> str:
    """Write a list as a sentence would: "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_size(size: int) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return f"{size / scale:,.1f}".removesuffix(".0") + f" {unit}"
    return pluralize(size, "byte")
