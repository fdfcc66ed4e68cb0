"""This module creates the store, and brings an earlier release's up to date."""

from relayd.features import LOCAL_TABLES
from relayd.store import projections
from relayd.store.payloads import all_features, load_registered
from relayd_sync.storage.log import STUB_INDEX, Log

_SETTINGS = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
"""
# MIGRATIONS[n] takes the local tables of store version n to n + 1. Derived tables need none: an
# upgrade makes them again from the log, which also applies kinds that were unknown before.
MIGRATIONS: dict[int, str] = {
    1: f"""
    {STUB_INDEX}
    DROP TABLE task_losses;
    -- Mail that expired before the upgrade is not reported afterwards.
    INSERT INTO settings
    SELECT 'expiry_reports_after',
        CAST(json_array(coalesce(max(pos), 0), unixepoch() * 1000) AS BLOB)
    FROM events;
    -- Nor is a lead told of what became of its tasks before it.
    INSERT INTO settings
    SELECT 'leads_told_after', CAST(coalesce(max(pos), 0) AS BLOB) FROM events;
    -- Nor is the end of an agent that ran before it.
    INSERT INTO settings
    SELECT 'agents_recorded_after', CAST(coalesce(max(generation), 0) AS BLOB) FROM bindings;
    CREATE TABLE permission_modes (generation INTEGER PRIMARY KEY, mode TEXT);
    CREATE TABLE reminders (
        generation INTEGER PRIMARY KEY, message BLOB NOT NULL, times INTEGER NOT NULL,
        at_ms INTEGER NOT NULL
    );
    CREATE TABLE usage_limits (
        generation INTEGER PRIMARY KEY, words TEXT NOT NULL, since_ms INTEGER NOT NULL
    );
    CREATE TABLE alerts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, generation INTEGER NOT NULL, text TEXT NOT NULL,
        wakes INTEGER NOT NULL, UNIQUE (generation, text)
    );
    CREATE TABLE schedules (
        id TEXT PRIMARY KEY, team BLOB NOT NULL, seat TEXT NOT NULL, due_ms INTEGER,
        last_ms INTEGER, planned_ms INTEGER, failure TEXT, in_doubt INTEGER NOT NULL DEFAULT 0,
        plan BLOB NOT NULL
    );
    CREATE TABLE file_demands (
        team BLOB NOT NULL, sha256 BLOB NOT NULL, asked_ms INTEGER NOT NULL,
        PRIMARY KEY (sha256, team)
    ) WITHOUT ROWID;
    CREATE TABLE scrubs (event BLOB PRIMARY KEY, team BLOB NOT NULL, stage INTEGER NOT NULL);
    CREATE INDEX scrubs_unfinished ON scrubs (stage) WHERE stage < 3;
    CREATE TABLE brokers (team BLOB PRIMARY KEY, setting BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE erased_files (sha256 BLOB PRIMARY KEY);
    CREATE TABLE withdrawal_cursors (
        team BLOB NOT NULL, seat TEXT NOT NULL, pos INTEGER NOT NULL, PRIMARY KEY (team, seat)
    );
    -- Nor is an agent told of mail that was withdrawn before it.
    INSERT INTO withdrawal_cursors
    SELECT DISTINCT team, seat, (SELECT coalesce(max(pos), 0) FROM events) FROM bindings;
    """,
}


def create(log: Log) -> None:
    log.db.run(_SETTINGS)
    for reference in LOCAL_TABLES:
        log.db.run(load_registered(reference))
    _create_derived(log)


def upgrade(log: Log, found: int, wanted: int) -> None:
    for version in range(found, wanted):
        log.db.run(MIGRATIONS[version])
    for table in projections.derived_tables():
        log.db.run(f"DROP TABLE IF EXISTS {table}")
    _create_derived(log)
    projections.rebuild(log)


def _create_derived(log: Log) -> None:
    log.db.run(projections.SCHEMA + "".join(each.schema for each in all_features()))
