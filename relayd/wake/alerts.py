"""An alert is a sentence that one agent is told once, at its next tool call.

Any feature may `add` one. It travels in a notice, and is kept until that notice is taken.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from relayd.common.names import short_id
from relayd.common.text import one_line
from relayd.mail.events import flag_alerts
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.store.node import Node

TABLES = """
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, generation INTEGER NOT NULL, text TEXT NOT NULL,
    wakes INTEGER NOT NULL, UNIQUE (generation, text)
);
CREATE TABLE withdrawal_cursors (
    team BLOB NOT NULL, seat TEXT NOT NULL, pos INTEGER NOT NULL, PRIMARY KEY (team, seat)
);
"""
_NEW_WITHDRAWALS = """
FROM withdrawals w CROSS JOIN deliveries d ON d.pos = message_pos AND d.seat = w.seat
WHERE w.team = ?1 AND w.seat = ?2 AND state >= 3
    AND w.pos > ifnull((SELECT pos FROM withdrawal_cursors WHERE team = ?1 AND seat = ?2), 0)
"""
_PENDING = f"""
SELECT EXISTS (SELECT 1 FROM alerts WHERE generation = ?3 AND wakes >= ?4)
    OR EXISTS (SELECT 1 {_NEW_WITHDRAWALS})
    OR NOT ?4 AND EXISTS (
        SELECT 1 FROM deliveries INDEXED BY deliveries_urgent WHERE team = ?1 AND seat = ?2
        AND urgent AND state < 2 AND NOT withdrawn AND coalesce(expires_ms, 9e18) > ?5
    )
"""


class Alert(NamedTuple):
    id: int
    text: str


def add(node: Node, generation: int, text: str, *, wakes: bool = False) -> None:
    """An equal text that is still waiting is not doubled. With `wakes`, an idle agent is woken.

    The text may be typed into a pane, so it must not quote what another node wrote.
    """
    with node.transaction():
        query = "INSERT OR IGNORE INTO alerts VALUES (NULL, ?, ?, ?)"
        node.db.run(query, generation, one_line(text), wakes)
        flag_alerts(node)


def is_pending(node: Node, binding: Binding, *, waking: bool = False) -> bool:
    """Whether a tool call has anything to tell, urgent mail included. Every tool call asks.

    With `waking`, whether there is an alert for which to start a turn.
    """
    values = (binding.team, binding.seat, binding.generation, waking, node.now_ms())
    return bool(node.db.value(_PENDING, *values))


def collect(node: Node, binding: Binding, limit: int) -> list[Alert]:
    """Return the oldest alerts, after making one for each new withdrawal of mail that was read."""
    _add_withdrawals(node, binding)
    query = "SELECT id, text FROM alerts WHERE generation = ? ORDER BY id LIMIT ?"
    return [Alert(*row) for row in node.db.rows(query, binding.generation, limit)]


def remove(node: Node, ids: Iterable[int]) -> None:
    node.db.run_many("DELETE FROM alerts WHERE id = ?", [(each,) for each in ids])


def clear_flag_if_none(node: Node) -> None:
    """Let hooks be quick again while the daemon is down."""
    if os.path.exists(node.home.alert_flag):
        with node.transaction(), suppress(FileNotFoundError):
            if not any(is_pending(node, binding) for binding in bindings.active(node)):
                os.unlink(node.home.alert_flag)


def _add_withdrawals(node: Node, binding: Binding) -> None:
    seat = (binding.team, binding.seat)
    query = f"SELECT w.pos, message_pos, at_ms {_NEW_WITHDRAWALS} ORDER BY w.pos"
    if not (withdrawn := node.db.rows(query, *seat)):
        return
    began_ms = _conversation_began_ms(node, binding)
    for _, message_pos, read_ms in withdrawn:
        if read_ms >= began_ms:  # otherwise an earlier agent read it
            add(node, binding.generation, _describe_withdrawal(node, message_pos), wakes=True)
    node.db.run("REPLACE INTO withdrawal_cursors VALUES (?, ?, ?)", *seat, withdrawn[-1][0])


def _conversation_began_ms(node: Node, binding: Binding) -> int:
    """A resumed conversation remembers what it read under its earlier bindings."""
    began_ms = binding.bound_ms
    query = "SELECT generation FROM bindings WHERE team = ? AND seat = ?"
    for generation in node.db.column(query, binding.team, binding.seat):
        earlier = bindings.by_generation(node, generation)
        if earlier and binding.conversation and earlier.conversation == binding.conversation:
            began_ms = min(began_ms, earlier.bound_ms)
    return began_ms


def _describe_withdrawal(node: Node, pos: int) -> str:
    query = "SELECT id, sender, replaced_by FROM messages JOIN events USING (pos) WHERE pos = ?"
    message, sender, successor = node.db.row(query, pos)
    how = f"replaced by {short_id(successor)}" if successor else "retracted"
    return f"Message {short_id(message)} from {sender} was {how}; do not act on it."
