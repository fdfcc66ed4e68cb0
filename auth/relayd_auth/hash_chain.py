"""This module extends and verifies the signed hash chain of the audit log."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from relayd_auth.keys import SigningKey, is_signed_by


class ChainHead(NamedTuple):
    """The head is the number and digest of the last entry of a chain."""

    number: int = 0
    digest: bytes = bytes(32)


class ChainEntry(NamedTuple):
    number: int
    text: str
    digest: bytes
    signature: bytes


def _digest(previous: bytes, number: int, text: str) -> bytes:
    return hashlib.sha256(previous + number.to_bytes(8) + text.encode()).digest()


def _signed_part(digest: bytes) -> bytes:
    return b"relayd.audit.1" + digest


def extend(key: SigningKey, head: ChainHead, text: str) -> ChainEntry:
    digest = _digest(head.digest, head.number + 1, text)
    return ChainEntry(head.number + 1, text, digest, key.private.sign(_signed_part(digest)))


def find_faults(
    public: bytes, entries: Iterable[ChainEntry], last_known: ChainHead
) -> Iterator[str]:
    """`last_known` is kept apart from the chain, whose end could otherwise be cut off unseen."""
    head = ChainHead()
    for entry in entries:
        if entry.number != head.number + 1:
            yield _missing(head.number + 1, entry.number - 1)
        elif entry.digest != _digest(head.digest, entry.number, entry.text):
            yield f"Entry {entry.number} was altered."
        if not is_signed_by(public, _signed_part(entry.digest) + entry.signature):
            yield f"Entry {entry.number} was not signed by this node."
        head = ChainHead(entry.number, entry.digest)
        if head.number == last_known.number and head != last_known:
            yield f"Entry {entry.number} is not the one that was written."
    if head.number < last_known.number:
        yield _missing(head.number + 1, last_known.number)


def _missing(first: int, last: int) -> str:
    return (
        f"Entry {first} is missing." if first == last else f"Entries {first} to {last} are missing."
    )
