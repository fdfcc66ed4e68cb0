"""The tables of messages and deliveries, which mail events fill."""

from enum import IntEnum


class State(IntEnum):
    stored = 0
    replicated = 1
    noticed = 2
    read = 3
    acked = 4


# Of deliveries, given the time now. No table records an expiry, since each node has its own clock.
UNREAD = "state < 3 AND NOT withdrawn AND coalesce(expires_ms > ?, 1)"

# Bodies are not copied out of the log. The counts keep status as quick at any size.
SCHEMA = """
CREATE TABLE messages (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL, hlc INTEGER NOT NULL,
    sender TEXT NOT NULL, node BLOB NOT NULL, send_key TEXT,
    thread_pos INTEGER,  -- the first message of the thread, in a reply
    after_removal INTEGER NOT NULL, room_pos INTEGER,
    retracted INTEGER NOT NULL DEFAULT 0, replaced_by BLOB,
    import_key BLOB, is_copy INTEGER NOT NULL DEFAULT 0  -- another import of it is the one shown
);
CREATE INDEX messages_in_order ON messages (team, hlc) WHERE room_pos IS NULL AND NOT is_copy;
CREATE INDEX messages_imported ON messages (import_key, team) WHERE import_key IS NOT NULL;
CREATE INDEX posts_in_order ON messages (room_pos, hlc) WHERE room_pos IS NOT NULL;
CREATE INDEX posts_by_arrival ON messages (room_pos) WHERE room_pos IS NOT NULL;
CREATE INDEX messages_by_thread ON messages (thread_pos) WHERE thread_pos IS NOT NULL;
CREATE INDEX messages_by_key ON messages (send_key, sender) WHERE send_key IS NOT NULL;
CREATE TABLE deliveries (
    pos INTEGER NOT NULL, seat TEXT NOT NULL, node BLOB NOT NULL,
    team BLOB NOT NULL, hlc INTEGER NOT NULL, state INTEGER NOT NULL, at_ms INTEGER NOT NULL,
    expires_ms INTEGER, withdrawn INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (pos, seat, node)
) WITHOUT ROWID;
CREATE INDEX deliveries_unread ON deliveries (team, seat, node, hlc)
    WHERE state < 3 AND NOT withdrawn;
CREATE INDEX deliveries_expiring ON deliveries (team, seat, node, expires_ms, state)
    WHERE state < 3 AND NOT withdrawn AND expires_ms IS NOT NULL;
CREATE INDEX deliveries_in_transit ON deliveries (node, team) WHERE state = 0;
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
