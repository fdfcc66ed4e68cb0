"""This module takes a migrated store back to an earlier version, and keeps its newer mail.

Restoring the backup would lose what agents sent since it was made. So only the tables whose
definition changed come from the backup, and the earlier release then rebuilds the derived ones.
"""

from contextlib import closing

from relayd.common.home import Home
from relayd.search import index
from relayd_sync.storage.database import Database

_DEFINITIONS = (
    "SELECT type, name, sql FROM {}.sqlite_schema WHERE sql NOT NULL AND name NOT GLOB 'sqlite_*'"
    " AND name != 'backup' ORDER BY type != 'table', rowid"
)


def roll_back_store(home: Home, backup: str) -> bool:
    """Return whether it had been migrated. It is changed in place, since agents have it open."""
    with closing(Database(home.store)) as db:
        db.run("ATTACH ? AS earlier", backup)
        version = int(db.value("PRAGMA earlier.user_version"))
        if db.value("PRAGMA main.user_version") == version:
            return False
        with db.transaction():
            wanted = db.rows(_DEFINITIONS.format("earlier"))
            for kind, name, sql in db.rows(_DEFINITIONS.format("main")):
                if (kind, name, sql) not in wanted:
                    db.run(f'DROP {kind} IF EXISTS main."{name}"')
            kept = db.rows(_DEFINITIONS.format("main"))
            for kind, name, sql in wanted:
                if (kind, name, sql) not in kept:
                    db.run(sql)
                    if kind == "table":
                        db.run(f'INSERT INTO main."{name}" SELECT * FROM earlier."{name}"')
            # The migration adds settings, and must be able to add them again.
            db.run(
                "DELETE FROM main.settings WHERE name NOT IN (SELECT name FROM earlier.settings)"
            )
            db.run(f"PRAGMA main.user_version={version}")
    index.discard(home)
    return True
