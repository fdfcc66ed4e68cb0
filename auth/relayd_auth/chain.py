"""A signed hash chain of texts, for the audit log."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from relayd_auth.keys import SigningKey, is_signed_by


class Head(NamedTuple):
    number: int = 0
    digest: bytes = bytes(32)


class Link(NamedTuple):
    number: int
    text: str
    digest: bytes
    signature: bytes


def _digest(previous: bytes, number: int, text: str) -> bytes:
    return hashlib.sha256(previous + number.to_bytes(8) + text.encode()).digest()


def _signed_part(digest: bytes) -> bytes:
    return b"relayd.audit.1" + digest


def extend(key: SigningKey, head: Head, text: str) -> Link:
    digest = _digest(head.digest, head.number + 1, text)
    return Link(head.number + 1, text, digest, key.private.sign(_signed_part(digest)))


def faults(public: bytes, links: Iterable[Link], last_known: Head) -> Iterator[str]:
    """`last_known` is kept apart from the chain, whose end could otherwise be cut off unseen."""
    head = Head()
    for link in links:
        if link.number != head.number + 1:
            yield _missing(head.number + 1, link.number - 1)
        elif link.digest != _digest(head.digest, link.number, link.text):
            yield f"Entry {link.number} was altered."
        if not is_signed_by(public, _signed_part(link.digest) + link.signature):
            yield f"Entry {link.number} was not signed by this node."
        head = Head(link.number, link.digest)
        if head.number == last_known.number and head != last_known:
            yield f"Entry {link.number} is not the one that was written."
    if head.number < last_known.number:
        yield _missing(head.number + 1, last_known.number)


def _missing(first: int, last: int) -> str:
    return (
        f"Entry {first} is missing." if first == last else f"Entries {first} to {last} are missing."
    )
