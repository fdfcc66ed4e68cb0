"""Which of a team's events count."""

from typing import TYPE_CHECKING

import msgspec

from relayd.teams.roster import Standing
from relayd_sync.log import Entry

if TYPE_CHECKING:
    from relayd.node import Node

_decoder = msgspec.msgpack.Decoder(Standing)


def standings(node: "Node", team: bytes) -> dict[bytes, Standing]:
    def load() -> dict[bytes, Standing]:
        rows = node.db.rows("SELECT key, standing FROM members WHERE team = ?", team)
        return {key: _decoder.decode(standing) for key, standing in rows}

    return node.db.remembered(("standings", team), load)


def last_counted(node: "Node", team: bytes, author: bytes) -> dict[int, int] | None:
    """Per branch, the author's last event that counts; None when they all do."""
    standing = standings(node, team).get(author)
    if standing is None or not standing.admitted:
        return {}
    if not standing.cuts:
        return None

    def intersect() -> dict[int, int]:
        reached = [node.ancestry(team, cut) for cut in standing.cuts]
        return {branch: min(each.get(branch, 0) for each in reached) for branch in reached[0]}

    return node.db.remembered(("counted", team, author), intersect)


def is_past_removal(node: "Node", entry: Entry) -> bool:
    counted = last_counted(node, entry.team, entry.event.author)
    return counted is not None and entry.event.seq > counted.get(entry.branch, 0)
