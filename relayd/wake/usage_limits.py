"""This module records which agents have met a usage limit of their model's provider."""

from relayd.common.text import one_line
from relayd.seats.health import MAX_TEXT, UsageLimit
from relayd.store.node import Node
from relayd.wake import reminders

TABLES = """
CREATE TABLE usage_limits (
    generation INTEGER PRIMARY KEY, words TEXT NOT NULL, since_ms INTEGER NOT NULL
);
"""
GO_ON = "Your last turn met a usage limit. Go on from where it stopped."
_NO_MESSAGE = b""  # Retries back off as the reminders of a message do.


def current(node: Node, generation: int) -> UsageLimit | None:
    row = node.db.row("SELECT words, since_ms FROM usage_limits WHERE generation = ?", generation)
    return UsageLimit(*row) if row else None


def record(node: Node, generation: int, words: str) -> None:
    """A further refusal changes the words, and keeps the time of the first."""
    with node.transaction():
        node.db.run(
            "INSERT INTO usage_limits VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET words = ?2",
            *(generation, one_line(words)[:MAX_TEXT], node.now_ms()),
        )


def retries(node: Node, generation: int) -> reminders.Told:
    """The refused turn counts as the first try."""
    told, limit = reminders.told_of(node, generation, _NO_MESSAGE), current(node, generation)
    return reminders.Told(1, limit.since_ms) if limit and not told.times else told


def record_retry(node: Node, generation: int) -> None:
    reminders.record(node, generation, _NO_MESSAGE, is_reminder=True)


def lift(node: Node, generation: int) -> None:
    """The model has answered, so mail that waited for it is due at once."""
    with node.transaction():
        if node.db.column("DELETE FROM usage_limits WHERE generation = ? RETURNING 1", generation):
            reminders.reset(node, generation)
