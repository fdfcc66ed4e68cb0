"""This module words one announcement for any number of items."""

from collections.abc import Sequence
from urllib.parse import quote

from relayd.attention.model import AttentionItem
from relayd.common.text import escape_invisible, one_line

_MAX_LISTED = 8
_MAX_LINE = 300


def compose(
    items: Sequence[AttentionItem], origin: str, *, details: bool, here: str | None = None
) -> tuple[str, str]:
    """Return a title and a text. The link comes early, since a long text may be cut."""
    if len(items) > 1:
        title = f"{len(items)} things need you"
        lines = [f"{origin}/attention" if origin else "Run: relayd attention"]
        for item in items[:_MAX_LISTED]:
            lines += [_headline(item, details), *_detail(item, details), *_link(item, origin)]
        if len(items) > _MAX_LISTED:
            lines.append(f"And {len(items) - _MAX_LISTED} more.")
    elif (item := items[0]).kind == "paused":
        title, lines = "Waking is paused", [*_link(item, origin), _headline(item, details)]
    else:
        title, step = _headline(item, details).removesuffix("."), one_line(item.next_step)
        if item.kind == "approval" and item.node == here:  # Users' commands expect these words.
            title, step = title.removesuffix(f" on {here}"), f"Run: relayd approve {item.id}"
        lines = [*_link(item, origin), step, *_detail(item, details)]
    return f"relayd: {title}", "\n".join(filter(None, lines)) or title


def _headline(item: AttentionItem, details: bool) -> str:
    # What follows the colon is the message's subject.
    text = item.text.partition(": ")[0] if item.kind == "mail" and not details else item.text
    return _shorten(one_line(text))


def _detail(item: AttentionItem, details: bool) -> list[str]:
    return [_shorten(escape_invisible(item.detail))] if details and item.detail else []


def _link(item: AttentionItem, origin: str) -> list[str]:
    return [f"{origin}/attention/{quote(item.id, safe='')}"] if origin else []


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_LINE else f"{text[:_MAX_LINE]}…"
