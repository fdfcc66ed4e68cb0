"""This module parses JSON and TOML that others wrote. Every fault in the text is a ValueError."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec

T = TypeVar("T")


@contextmanager
def reject_deep_nesting() -> Iterator[None]:
    """Wrap code that recurses into a document, so that too deep a one is bad input."""
    try:
        yield
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def decode_json(content: bytes | str, kind: type[T]) -> T:
    with reject_deep_nesting():
        return msgspec.json.decode(content, type=kind)


def decode_toml(text: str, kind: type[T]) -> T:
    with reject_deep_nesting():
        return msgspec.toml.decode(text, type=kind)
