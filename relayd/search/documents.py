"""This module defines a message as search sees it.

All of this is fixed once the message is signed.
"""

from typing import NamedTuple

import msgspec

from relayd.mail.events import MessageSent
from relayd.search.tokenizer import fold
from relayd.seats.events import PERSON_SUFFIX
from relayd_sync.storage import events

_decoder = msgspec.msgpack.Decoder(MessageSent)


class SearchDocument(NamedTuple):
    sent_ms: int
    texts: tuple[str, str, str]  # subject, summary and body, folded
    labels: set[str]


def label(kind: str, name: str = "", key: bytes = b"") -> str:
    """A fact about a message, as one token. No word begins with §, so text cannot pass for it."""
    return f"§{kind}0{name.encode().hex()}x{key[:12].hex()}"


def seat_label(kind: str, name: str, node: bytes = b"") -> str:
    return label(kind, name.removesuffix(PERSON_SUFFIX), node)


def read_document(team: bytes, raw: bytes) -> SearchDocument:
    event = events.decode(raw)
    sent = _decoder.decode(event.payload)
    labels = {label("team", key=team), label("node", key=event.author)}
    labels.update(label("tag", tag) for tag in sent.tags)
    for kind, seats in (("from", [(sent.sender, event.author)]), ("to", sent.to)):
        for name, node in seats:
            labels.update((seat_label(kind, name), seat_label(kind, name, node)))
    return SearchDocument(
        sent.imported.sent_ms if sent.imported else event.wall_ms,
        (fold(sent.subject), fold(sent.summary or ""), fold(sent.body)),
        labels,
    )
