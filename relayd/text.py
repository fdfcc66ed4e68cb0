"""Other people's text, made safe to show."""

import re

from relayd_auth.errors import BadInput, TooLarge

# Controls, and the marks that reverse the direction of what follows them.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Text that cannot act on a terminal: each control is shown as its escape."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def visible(text: str) -> str:
    """For text that a person vouches for: what takes no room on a screen is shown as its escape."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    return " ".join(_ACTIVE.sub(" ", text).split())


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
