"""This module defines what a tool returns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from relayd.store.node import Node


class ToolResult(NamedTuple):
    text: str
    once_written: Callable[[Node], None] | None = None  # a store job
    with_files: Sequence[str] = ()  # the ids of those of its messages that have attachments
