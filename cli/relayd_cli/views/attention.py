"""This module shows what waits for a person."""

from collections.abc import Sequence

from relayd.attention.model import AttentionItem
from relayd.common.text import escape_invisible, join_words, pluralize
from relayd.common.times import format_since
from relayd_cli.output import print_line

_DETAIL_LINES = 3
_DETAIL_COLUMNS = 160


def format_item(item: AttentionItem) -> str:
    away = f" ({item.node} is out of contact, so this may be settled)" if item.stale else ""
    lines = escape_invisible(item.detail or "").splitlines()
    shown = [line[:_DETAIL_COLUMNS] for line in lines[:_DETAIL_LINES]]
    return "\n".join(
        [
            f"{item.id[:12]}  {item.kind}, {format_since(item.since)}: {item.text}{away}",
            *(f"  | {line}" for line in shown),
            *["  | … (there is more)"] * (shown != lines),
            f"  {item.next_step}",
        ]
    )


def out_of_contact(nodes: list[str]) -> str:
    return f"Out of contact, so newer items may be missing: {join_words(nodes)}."


def show_attention(items: Sequence[AttentionItem], most: int | None = None) -> None:
    print_line(f"Waiting for you: {pluralize(len(items), 'item')}")
    for item in items[:most]:
        print_line(format_item(item))
    if most and len(items) > most:
        print_line(f"`relayd attention` shows {len(items) - most:,} more.")
