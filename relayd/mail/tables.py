"""This module defines the tables of messages and deliveries, which mail events fill."""

from enum import IntEnum


class DeliveryState(IntEnum):
    stored = 0
    replicated = 1
    noticed = 2
    read = 3
    acked = 4


class WakePolicy(IntEnum):
    """The policy decides whether a delivery wakes its recipient's agent."""

    never = 0
    within_budget = 1
    always = 2  # it is from a person


# Of deliveries, given the time now. No table records an expiry, since each node has its own clock.
UNREAD = "state < 3 AND NOT withdrawn AND coalesce(expires_ms > ?, 1)"

FILE_IN_USE = """
SELECT 1 FROM deliveries WHERE pos = a.pos AND node = ?2 AND state < 3 AND NOT withdrawn
AND coalesce(expires_ms > unixepoch() * 1000, 1)
"""

# The messages of team ?1 from time ?2 until time ?3 that a slow clock has put before that period.
MOVED_BACK = (
    "messages INDEXED BY messages_retimed"
    " WHERE team = ?1 AND sent_ms BETWEEN ?2 / 1000 AND ?3 / 1000 AND hlc < ?2"
)

# Bodies are not copied out of the log. The counts and threads keep lists as quick at any size.
SCHEMA = """
CREATE TABLE messages (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL, hlc INTEGER NOT NULL,
    sender TEXT NOT NULL, node BLOB NOT NULL, send_key TEXT,
    thread_pos INTEGER,  -- the first message of the thread, in a reply
    after_removal INTEGER NOT NULL, room_pos INTEGER,
    retracted INTEGER NOT NULL DEFAULT 0, replaced_by BLOB,
    import_key BLOB, is_copy INTEGER NOT NULL DEFAULT 0,  -- another import of it is the one shown
    sent_ms INTEGER  -- only if a wrong clock has moved `hlc`
);
CREATE INDEX messages_retimed ON messages (team, sent_ms) WHERE sent_ms IS NOT NULL;
CREATE INDEX messages_in_order ON messages (team, hlc) WHERE room_pos IS NULL AND NOT is_copy;
CREATE INDEX messages_imported ON messages (import_key, team) WHERE import_key IS NOT NULL;
CREATE INDEX posts_in_order ON messages (room_pos, hlc) WHERE room_pos IS NOT NULL;
CREATE INDEX posts_by_arrival ON messages (room_pos) WHERE room_pos IS NOT NULL;
CREATE INDEX posts_withdrawn ON messages (room_pos, pos)
    WHERE room_pos IS NOT NULL AND (retracted OR replaced_by IS NOT NULL);
CREATE INDEX messages_by_thread ON messages (thread_pos) WHERE thread_pos IS NOT NULL;
CREATE INDEX messages_by_key ON messages (send_key, sender) WHERE send_key IS NOT NULL;
CREATE INDEX replies_in_order ON messages (thread_pos, hlc)
    WHERE thread_pos IS NOT NULL AND NOT is_copy;
CREATE TABLE threads (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL, replies INTEGER NOT NULL,
    hlc INTEGER, last_id BLOB  -- of the last message; NULL if all of them are hidden copies
);
CREATE INDEX threads_in_order ON threads (team, hlc, last_id);
CREATE TRIGGER extend_thread AFTER INSERT ON messages WHEN new.room_pos IS NULL BEGIN
    INSERT INTO threads VALUES (
        coalesce(new.thread_pos, new.pos), new.team, new.thread_pos IS NOT NULL,
        new.hlc, (SELECT id FROM events WHERE pos = new.pos)
    ) ON CONFLICT DO UPDATE SET replies = replies + 1, hlc = iif(hlc > new.hlc, hlc, new.hlc),
        last_id = iif((hlc, last_id) > (new.hlc, excluded.last_id), last_id, excluded.last_id);
END;
CREATE TRIGGER correct_thread AFTER UPDATE OF is_copy, hlc ON messages
WHEN new.room_pos IS NULL BEGIN
    UPDATE threads SET
        replies = replies - (new.thread_pos IS NOT NULL) * (new.is_copy - old.is_copy),
        (hlc, last_id) = (
            SELECT m.hlc, id FROM messages m CROSS JOIN events USING (pos)
            WHERE NOT is_copy AND room_pos IS NULL AND pos IN (threads.pos, (
                SELECT pos FROM messages reply CROSS JOIN events USING (pos)
                WHERE thread_pos = threads.pos AND room_pos IS NULL AND NOT is_copy
                ORDER BY reply.hlc DESC, id DESC LIMIT 1
            )) ORDER BY m.hlc DESC, id DESC LIMIT 1
        )
    WHERE pos = coalesce(new.thread_pos, new.pos);
END;
CREATE TABLE deliveries (
    pos INTEGER NOT NULL, seat TEXT NOT NULL, node BLOB NOT NULL,
    team BLOB NOT NULL, hlc INTEGER NOT NULL, state INTEGER NOT NULL, at_ms INTEGER NOT NULL,
    expires_ms INTEGER, withdrawn INTEGER NOT NULL DEFAULT 0,
    wakes INTEGER NOT NULL, expiry_reported INTEGER NOT NULL DEFAULT 0,
    urgent INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (pos, seat, node)
) WITHOUT ROWID;
CREATE INDEX deliveries_unread ON deliveries (team, seat, node, hlc)
    WHERE state < 3 AND NOT withdrawn;
CREATE INDEX deliveries_expiring ON deliveries (team, seat, node, expires_ms, state)
    WHERE state < 3 AND NOT withdrawn AND expires_ms IS NOT NULL;
CREATE INDEX deliveries_unnoticed
    ON deliveries (team, seat, node, wakes, coalesce(expires_ms, 9e18))
    WHERE state < 2 AND NOT withdrawn;
CREATE INDEX deliveries_noticed ON deliveries (team, seat, node, coalesce(expires_ms, 9e18))
    WHERE state = 2 AND NOT withdrawn;
CREATE INDEX deliveries_urgent ON deliveries (team, seat, coalesce(expires_ms, 9e18))
    WHERE urgent AND state < 2 AND NOT withdrawn;
CREATE INDEX deliveries_unreported ON deliveries (expires_ms)
    WHERE state < 3 AND NOT withdrawn AND expires_ms IS NOT NULL AND NOT expiry_reported;
CREATE INDEX deliveries_in_transit ON deliveries (node, team) WHERE state = 0;
CREATE TABLE withdrawals (  -- `pos` is of the event that first withdrew the message
    team BLOB NOT NULL, seat TEXT NOT NULL, pos INTEGER NOT NULL, message_pos INTEGER NOT NULL,
    PRIMARY KEY (team, seat, pos)
) WITHOUT ROWID;
CREATE TABLE mail_counts (
    team BLOB NOT NULL, seat TEXT NOT NULL, node BLOB NOT NULL,
    unread INTEGER NOT NULL, unnoticed INTEGER NOT NULL, in_transit INTEGER NOT NULL,
    PRIMARY KEY (team, seat, node)
) WITHOUT ROWID;
CREATE TRIGGER count_delivery AFTER INSERT ON deliveries BEGIN
    INSERT INTO mail_counts
    VALUES (new.team, new.seat, new.node, new.state < 3, new.state < 2, new.state = 0)
    ON CONFLICT DO UPDATE SET unread = unread + excluded.unread,
        unnoticed = unnoticed + excluded.unnoticed, in_transit = in_transit + excluded.in_transit;
END;
CREATE TRIGGER count_receipt AFTER UPDATE OF state, withdrawn ON deliveries BEGIN
    UPDATE mail_counts SET
        unread = unread + (new.state < 3 AND NOT new.withdrawn)
            - (old.state < 3 AND NOT old.withdrawn),
        unnoticed = unnoticed + (new.state < 2 AND NOT new.withdrawn)
            - (old.state < 2 AND NOT old.withdrawn),
        in_transit = in_transit + (new.state = 0) - (old.state = 0)
    WHERE team = new.team AND seat = new.seat AND node = new.node;
END;
"""
