"""This module works out how far each node lags, though only neighbours exchange their clocks.

A node names the neighbours that stay behind it. Any other is as far as the node that leads to it.
"""

import time
from collections.abc import Mapping, Set

from relayd.teams.node_reports import NodeProgress, NodeReport
from relayd_sync.links.report import NodeContact
from relayd_sync.storage.clock import events_beyond

_PAUSE_S_PER_NEIGHBOUR = 0.1  # A hub's report is long, so a busy hub must not send it often.


class LagCheck:
    """This finds the neighbours that still lack what this node held at its last look."""

    def __init__(self) -> None:
        self.lagging: dict[bytes, int] = {}  # how many events each lacks
        self.is_settled = True  # Time alone would not change the result.
        self._heights: dict[bytes, int] = {}
        self._next_at = 0.0

    def update(
        self, contacts: Mapping[bytes, NodeContact], heights: dict[bytes, int], neighbours: int
    ) -> None:
        self.is_settled = False
        if time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + _PAUSE_S_PER_NEIGHBOUR * neighbours
            self.lagging = {
                key: missing
                for key, each in contacts.items()
                if each.reachable and each.heights and events_beyond(self._heights, each.heights)
                if (missing := events_beyond(heights, each.heights))
            }
            self.is_settled, self._heights = heights == self._heights, heights


def node_progress(
    contacts: Mapping[bytes, NodeContact],
    words: Mapping[bytes, NodeReport],
    just_lost: Set[bytes] = frozenset(),
    level_heights: dict[bytes, int] | None = None,
) -> dict[bytes, NodeProgress]:
    """Follow the reports outwards, through the nodes that are in reach or were until now.

    Nodes that are level with the broker are as far as each other. `level_heights` is this node's
    clock, if it is one of them.
    """
    in_reach = {key for key, each in contacts.items() if each.reachable or key in just_lost}
    found = {key: NodeProgress(word.heights) for key, word in words.items() if word.heights}
    found |= {key: NodeProgress(c.heights) for key, c in contacts.items() if c.heights is not None}
    # A node that is lost may have been dead for a while, so its word on the broker is stale.
    level = {key for key in in_reach - just_lost if key in words and words[key].is_level}
    if level_heights is not None:
        found = dict.fromkeys(level, NodeProgress(level_heights)) | found
    nearest_first = sorted(in_reach & found.keys())
    for key in nearest_first:
        word, progress = words.get(key), found[key]
        if key in level:
            others, level = sorted(level - found.keys()), set()
            found |= dict.fromkeys(others, progress)
            nearest_first += others
        for beyond in word.neighbours if word else ():
            if word and beyond in in_reach and beyond not in found:
                missing = progress.missing + word.lagging.get(beyond, 0)
                found[beyond] = NodeProgress(progress.heights, missing)
                nearest_first.append(beyond)
    for key in in_reach - found.keys():  # Its hub has no daemon, or has yet to report.
        has_broker = contacts[key].by_broker or (key in words and words[key].broker)
        if (via := contacts[key].via) in found and not has_broker:
            found[key] = found[via]
    away = ((key, word.on_leaving) for key, word in words.items() if key not in in_reach)
    return {key: progress for key, progress in away if progress} | found
