"""This module records how far this node has got with each erased event, and who has confirmed."""

from enum import IntEnum

from relayd.store.node import Node


class ScrubStage(IntEnum):
    erased = 0  # the log has the stub, and free pages may have the text
    vacuumed = 1  # only the write-ahead log may have it
    clean = 2
    confirmed = 3


# These are local: a restored node must scrub again, whatever it confirmed before.
TABLES = """
CREATE TABLE scrubs (event BLOB PRIMARY KEY, team BLOB NOT NULL, stage INTEGER NOT NULL);
CREATE INDEX scrubs_unfinished ON scrubs (stage) WHERE stage < 3;
CREATE TABLE erased_files (sha256 BLOB PRIMARY KEY);
"""
SCHEMA = """
CREATE TABLE scrub_confirmations (
    event BLOB NOT NULL, node BLOB NOT NULL, team BLOB NOT NULL, backups BLOB NOT NULL,
    PRIMARY KEY (event, node)
) WITHOUT ROWID;
"""


def unfinished(node: Node) -> list[tuple[bytes, bytes, int]]:
    """Each event, team and stage that has work left. Only a member can confirm."""
    return node.db.rows(
        "SELECT event, team, stage FROM scrubs INDEXED BY scrubs_unfinished WHERE stage < 3"
        " AND (stage < 2 OR EXISTS"
        " (SELECT 1 FROM members WHERE team = scrubs.team AND key = ? AND is_member))",
        node.me,
    )


def advance(node: Node, events: list[bytes], stage: ScrubStage) -> None:
    with node.transaction():
        rows = [(stage, event) for event in events]
        node.db.run_many("UPDATE scrubs SET stage = ? WHERE event = ?", rows)
