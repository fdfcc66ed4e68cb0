"""This module decides when an agent is told again of mail that it was told of and has not read."""

from typing import NamedTuple

from relayd.store.node import Node

TABLES = """
CREATE TABLE reminders (
    generation INTEGER PRIMARY KEY, message BLOB NOT NULL, times INTEGER NOT NULL,
    at_ms INTEGER NOT NULL
);
"""
FIRST_DELAY_S = 15
_LONGEST_DELAY_S = 3600
_LONGEST_DELAY_AT_A_LIMIT_S = 600  # only a turn shows whether the limit has lifted


class Told(NamedTuple):
    """This says how often an agent was told of one message, and when last."""

    times: int = 0
    at_ms: int = 0

    def is_due(self, now_ms: int, *, limited: bool) -> bool:
        longest = _LONGEST_DELAY_AT_A_LIMIT_S if limited else _LONGEST_DELAY_S
        delay_s = min(FIRST_DELAY_S << max(self.times - 1, 0), longest)
        return not 0 <= now_ms - self.at_ms < delay_s * 1000  # the clock may have been set back


def told_of(node: Node, generation: int, message: bytes) -> Told:
    """One message stands for all that are unread, so reading it starts the back-off afresh."""
    query = "SELECT times, at_ms FROM reminders WHERE generation = ? AND message = ?"
    return Told(*node.db.row(query, generation, message) or ())


def record(node: Node, generation: int, message: bytes, *, is_reminder: bool) -> None:
    times = max(told_of(node, generation, message).times + is_reminder, 1)
    row = (generation, message, times, node.now_ms())
    node.db.run("REPLACE INTO reminders VALUES (?, ?, ?, ?)", *row)


def reset(node: Node, generation: int) -> None:
    """Have the agent told at the next chance, as it has lost or never seen the last notice."""
    with node.transaction():
        node.db.run("DELETE FROM reminders WHERE generation = ?", generation)
