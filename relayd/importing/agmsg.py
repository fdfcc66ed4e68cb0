"""This module reads agmsg's roster files, and its SQLite stores with or without 1.x's event log."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import apsw
import msgspec

from relayd.common.parsing import decode_json
from relayd.importing.names import team_name
from relayd.importing.records import (
    SourceMember,
    SourceMessage,
    SourceRecord,
    parse_time,
    skipped,
    wrong_folder,
)
from relayd.importing.snapshots import columns, read_stores, require_layout

_NEWEST_SCHEMA = 1
_MESSAGES = "id, team, from_agent, to_agent, body, created_at, read_at"
_EVENTS = "seq, type, id, team, from_agent, to_agent, body, msg_id, agent, at"

# What a store from before 1.x lacks is added to our copy, so that one query reads them all.
_COMPLETE = f"""
CREATE TABLE IF NOT EXISTS events ({_EVENTS}, legacy_id INTEGER);
CREATE TABLE IF NOT EXISTS read_cursors (team, agent, local_position);
CREATE INDEX relayd_reads ON events (msg_id, team, agent) WHERE type = 'message_read';
"""
# With no legacy_id, the nth of equal sends is the nth of equal rows.
_LINK = """
ALTER TABLE events ADD COLUMN legacy_id INTEGER;
UPDATE events SET legacy_id = pairs.row FROM (
    SELECT max(seq) AS seq, max(row) AS row FROM (
        SELECT seq, NULL AS row, team, from_agent, to_agent, body, at,
            row_number() OVER (PARTITION BY team, from_agent, to_agent, body, at ORDER BY seq) AS n
        FROM events WHERE type = 'message_sent'
        UNION ALL
        SELECT NULL, id, team, from_agent, to_agent, body, created_at, row_number()
            OVER (PARTITION BY team, from_agent, to_agent, body, created_at ORDER BY id)
        FROM messages
    ) GROUP BY team, from_agent, to_agent, body, at, n
) AS pairs WHERE events.seq = pairs.seq
"""
_MAIL = """
CREATE INDEX relayd_links ON events (legacy_id);
WITH mail AS (
    SELECT m.id AS row, seq, e.id AS event, m.team, m.from_agent, m.to_agent, m.body,
        created_at AS at, read_at
    FROM messages m LEFT JOIN events e INDEXED BY relayd_links
        ON legacy_id = m.id AND type = 'message_sent'
    UNION ALL
    SELECT NULL, seq, id, team, from_agent, to_agent, body, at, NULL FROM events
    WHERE type = 'message_sent' AND NOT EXISTS (SELECT 1 FROM messages WHERE id = legacy_id)
)
SELECT row, seq,
    read_at IS NOT NULL
    OR EXISTS (SELECT 1 FROM read_cursors c WHERE c.team = mail.team AND agent = to_agent
        AND seq BETWEEN 1 AND local_position)
    OR EXISTS (SELECT 1 FROM events r INDEXED BY relayd_reads WHERE type = 'message_read'
        AND msg_id IN (event, CAST(row AS TEXT)) AND r.team = mail.team AND agent = mail.to_agent),
    CAST(body AS BLOB), CAST(team AS BLOB), CAST(from_agent AS BLOB), CAST(to_agent AS BLOB),
    CAST(at AS BLOB)
FROM mail ORDER BY unixepoch(at), row, seq
"""


class _AgmsgRegistration(msgspec.Struct):
    project: str | None = None


class _AgmsgAgent(_AgmsgRegistration):
    registrations: list[_AgmsgRegistration] = []


class _AgmsgConfig(msgspec.Struct):
    agents: dict[str, _AgmsgAgent]


def read(path: Path) -> Iterator[SourceRecord]:
    folder = path.parent if path.name == "messages.db" else path
    folder = folder.parent if folder.name == "db" and not (folder / "db").is_dir() else folder
    main, others = folder / "db/messages.db", sorted(folder.glob("db/teams/*/messages.db"))
    if not (main.is_file() or others):
        raise wrong_folder(path, "agmsg", "db/messages.db", "it, usually ~/.agents/skills/agmsg")
    for config in sorted(folder.glob("teams/*/config.json")):
        yield from _roster(config)
    for log in sorted(folder.glob("db/**/*.jsonl")):
        yield skipped(log, "only agmsg's SQLite stores are read")
    yield from read_stores(main, others, _messages)


def _roster(config: Path) -> Iterator[SourceRecord]:
    team = config.parent.name
    try:
        agents = decode_json(config.read_text("utf-8-sig"), _AgmsgConfig).agents
    except (ValueError, OSError) as error:
        yield skipped(config, f"a roster in JSON and UTF-8 was expected ({error})")
        return
    yield SourceMember(team)
    for name, agent in agents.items():
        for registration in agent.registrations or [agent]:
            yield SourceMember(team, name, registration.project)


def _messages(db: apsw.Connection, store: Path) -> Iterator[SourceRecord]:
    events = columns(db, "events")
    tables = {"messages": _MESSAGES} | ({"events": _EVENTS} if events else {})
    require_layout(db, store, _NEWEST_SCHEMA, **tables)
    db.execute(_COMPLETE + (_LINK if events and "legacy_id" not in events else "")).fetchall()
    equals: Counter[tuple[str, str, bytes]] = Counter()
    current_ms = None
    for row, seq, is_read, body, *fields in db.execute(_MAIL):
        place = f"{store}, " + (f"event {seq}" if row is None else f"message {row}")
        try:
            if body is None or not all(fields):
                raise ValueError("it lacks a team, sender, recipient, body or time")
            team, sender, to, at = (each.decode(errors="backslashreplace") for each in fields)
            sent_ms = parse_time(at) // 1000 * 1000
        except ValueError as error:
            yield skipped(place, error)
            continue
        if sent_ms != current_ms:
            current_ms, equals = sent_ms, Counter()
        # Each synced copy has its own row numbers and event ids, but as many equal messages.
        pair = hashlib.sha256(f"{sender}\0{to}".encode()).hexdigest()[:16]
        equals[same := (team_name(team), pair, hashlib.sha256(body).digest())] += 1
        readers = (to,) if is_read else ()
        yield SourceMessage(
            team, place, f"{pair}.{equals[same]}", sender, (to,), sent_ms, body, readers
        )
