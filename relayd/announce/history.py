"""This module remembers which items each destination has been told of, across restarts."""

import hashlib
import time
from collections.abc import Iterable, Mapping

from relayd.attention.mail import MAX_LISTED
from relayd.attention.model import AttentionItem, item_id
from relayd.store.node import Node

_SETTING = "announced"
# An item may leave the list and come back, as when its node is away. A problem that comes back
# after an hour is news again.
_KEEP_S = 30 * 86400
_KEEP_PROBLEM_S = 3600
_RENEW_S = 600

Expiries = dict[str, dict[str, float]]  # by destination, then by item


def key_of(item: AttentionItem) -> str:
    """Each pause of a seat has the same id, but is news."""
    return item_id(item.id, item.since if item.kind == "paused" else "")


def _mailbox(item: AttentionItem) -> tuple[str | None, ...]:
    return item.kind, item.team, item.seat


def _label(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:16]


class AnnouncementHistory:
    """A destination is named by its URL, and the command or the desktop by ""."""

    def __init__(self) -> None:
        self._until: Expiries = {}
        self.is_saved = True

    def load(self, node: Node) -> None:
        self._until = node.setting(_SETTING, Expiries, {})

    def snapshot(self) -> Expiries:
        return {label: dict(keys) for label, keys in self._until.items() if keys}

    @staticmethod
    def save(snapshot: Expiries, node: Node) -> None:
        node.set_setting(_SETTING, snapshot)

    def told(self, url: str) -> Mapping[str, float]:
        return self._until.get(_label(url), {})

    def add(self, url: str, keys: Iterable[str]) -> None:
        known = self._until.setdefault(_label(url), {})
        for key in set(keys) - known.keys():
            known[key], self.is_saved = time.time() + _KEEP_PROBLEM_S - 2 * _RENEW_S, False

    def add_uncovered(
        self, before: Mapping[str, AttentionItem], listed: Mapping[str, AttentionItem]
    ) -> None:
        """Older mail enters a full list as newer mail is read, but was announced as a count."""
        for key in listed.keys() - before.keys():
            new = listed[key]
            box = {k: i.since for k, i in before.items() if _mailbox(i) == _mailbox(new)}
            if new.kind == "mail" and len(box) > MAX_LISTED and new.since <= max(box.values()):
                for known in self._until.values():
                    if box.keys() <= known.keys():
                        known[key], self.is_saved = time.time() + _KEEP_S, False

    def renew(self, listed: Mapping[str, AttentionItem], *, forget: bool) -> None:
        now = time.time()
        for known in self._until.values():
            for key, until in list(known.items()):
                if item := listed.get(key):
                    wanted = now + (_KEEP_PROBLEM_S if item.kind == "problem" else _KEEP_S)
                    if wanted - until > _RENEW_S:
                        known[key], self.is_saved = wanted, False
                elif forget and until < now:
                    del known[key]
                    self.is_saved = False
