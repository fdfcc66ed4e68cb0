"""This module takes out secrets, home paths and host names, and counts them."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import msgspec

from relayd.export.secrets import Span, secrets_in
from relayd.store.node import Node
from relayd.teams.known_nodes import known_nodes
from relayd_sync.broker.settings import saved_brokers
from relayd_sync.transport.dials import all_dials

HOME, HOST = "home path", "host name"
_HOMES = r"(?<![\w.])(?:/home/[^\s/'\"`:]+|/Users/[^\s/'\"`:]+|/root\b)|[A-Z]:\\Users\\[^\s\\]+"
_LABEL = r"[a-z0-9][a-z0-9-]{0,62}"
_HOSTS = (
    rf"(?<![\w.-])(?:{_LABEL}\.){{1,8}}"
    r"(?:com|net|org|io|dev|cloud|internal|local|lan|corp)(?![\w(-]|\.\w)"
    r"|(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)"
)
_URL_HOST = re.compile(r"://(?:[^\s/@]{1,200}@)?(\[[0-9a-f:]+\]|[\w.-]+\w)", re.IGNORECASE)
_IDS = ("id", "reply_to", "replaces", "replaced_by", "room", "after", "waiting_on")
_NODES = ("node", "unseen_by")


class Redaction(msgspec.Struct):
    kind: str
    found: str  # of a secret, only its start
    becomes: str
    count: int


class Redactor:
    def __init__(self, node: Node) -> None:
        names = {node.name, os.uname().nodename, *known_nodes(node).values()}
        for dial in all_dials(node):
            names |= {
                (dial.destination or "").rpartition("@")[2],
                (dial.at or "").rpartition(":")[0],
            }
        for setting in saved_brokers(node).values():
            names |= {urlsplit(url).hostname or "" for url in setting.urls}
        # A name of one or two letters is also a word, so it counts only in an address.
        known = "|".join(
            ("" if len(name) > 2 else "(?<=@)") + re.escape(name)
            for name in sorted(filter(None, names), key=len, reverse=True)
        )
        self._hosts = re.compile(rf"{_HOSTS}|(?<![\w-])(?:{known})(?![\w-])", re.IGNORECASE)
        own_home = os.path.expanduser("~").rstrip("/")
        self._homes = re.compile((rf"{re.escape(own_home)}(?![\w-])|" if own_home else "") + _HOMES)
        self._aliases: dict[str, str] = {}
        self._removed: Counter[tuple[str, str, str]] = Counter()

    def removed(self) -> list[Redaction]:
        return [Redaction(*what, count) for what, count in sorted(self._removed.items())]

    def clean(self, value: Any, field: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self.clean(each, name) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.clean(each, field) for each in value]
        if not isinstance(value, str) or field in _IDS:
            return value
        return self._replacement(HOST, value) if field in _NODES else self._text(value)

    def _spans(self, text: str) -> Iterator[Span]:
        yield from secrets_in(text)
        yield from ((*found.span(), HOME) for found in self._homes.finditer(text))
        yield from ((*found.span(), HOST) for found in self._hosts.finditer(text))
        yield from ((*found.span(1), HOST) for found in _URL_HOST.finditer(text))

    def _text(self, text: str) -> str:
        parts, done = [], 0
        for start, end, kind in sorted(self._spans(text), key=lambda span: (span[0], -span[1])):
            if start >= done:
                parts += [text[done:start], self._replacement(kind, text[start:end])]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def _replacement(self, kind: str, found: str) -> str:
        if kind == HOST:
            found = found.lower()
            becomes = self._aliases.setdefault(found, f"host-{len(self._aliases) + 1}")
        elif kind == HOME:
            becomes = "~"
        else:
            found, becomes = f"{found[: min(4, len(found) // 4)]}…", "[secret removed]"
        self._removed[kind, found, becomes] += 1
        return becomes
