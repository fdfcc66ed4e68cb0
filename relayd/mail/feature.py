"""This module gives the store the event kinds, tables and hooks of mail."""

from relayd.mail.events import ExpiryReported, MessageRetracted, MessageSent, Receipt
from relayd.mail.tables import SCHEMA
from relayd.store.node import Node
from relayd.store.payloads import Feature
from relayd_sync.storage import events
from relayd_sync.storage.log import Log, LogEntry


def _confirm_arrivals(node: Node, team: bytes) -> None:
    from relayd.mail.receipts import confirm_arrivals  # `send` starts faster without it

    confirm_arrivals(node, team)


def _retime(log: Log, pos: int, event_id: bytes, time: int) -> None:
    """Imported mail keeps the time that it came with."""
    query = "SELECT raw FROM messages JOIN events USING (pos) WHERE pos = ? AND import_key IS NULL"
    if raw := log.db.value(query, pos):
        sent_ms = events.decode(raw).wall_ms
        log.db.run("UPDATE messages SET hlc = ?, sent_ms = ? WHERE pos = ?", time, sent_ms, pos)
        log.db.run("UPDATE deliveries SET hlc = ? WHERE pos = ?", time, pos)


def _withdraw_erased(log: Log, stub: LogEntry) -> None:
    """Nobody is woken for a message with no text, or told later that it was withdrawn."""
    log.db.run("UPDATE deliveries SET withdrawn = 1 WHERE pos = ?", stub.pos)
    log.db.run(
        "DELETE FROM withdrawals WHERE team = ?1 AND message_pos = ?2 AND pos > ?2"
        " AND seat IN (SELECT seat FROM deliveries WHERE pos = ?2)",
        *(stub.team, stub.pos),
    )


FEATURE = Feature(
    (MessageSent, MessageRetracted, Receipt, ExpiryReported),
    ("messages", "threads", "deliveries", "withdrawals", "mail_counts"),
    SCHEMA,
    after_ingest=_confirm_arrivals,
    retime=_retime,
    on_erase=_withdraw_erased,
    # These answer others' events. They are cheap, so that a flood's target stays within its limit.
    weights={"mail.receipt": 0.2},
)
