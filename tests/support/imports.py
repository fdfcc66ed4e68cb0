"""Other tools' stores: the samples, agmsg's tables, and what an import made of them."""

import json
import shutil
from pathlib import Path

import apsw

from relayd.importing.importer import import_history
from relayd.mail.messages import history
from relayd.mail.receipts import receipts
from relayd.teams.directory import find_team

SAMPLES = Path(__file__).parents[1] / "fixtures/samples"
NOON = "2026-09-01T12:00:00Z"


def sample(tool, copy_to=None):
    if copy_to is None:
        return SAMPLES / tool
    shutil.copytree(SAMPLES / tool, copy_to, copy_function=shutil.copyfile)
    for folder in [copy_to, *filter(Path.is_dir, copy_to.rglob("*"))]:
        folder.chmod(0o700)
    return copy_to


class Agmsg:
    """A store in WAL mode, with 1.x's tables."""

    def __init__(self, folder, store="db/messages.db", linked=True):
        self.folder, self.linked = folder, linked
        (folder / store).parent.mkdir(parents=True, exist_ok=True)
        self.db = apsw.Connection(str(folder / store))
        self.db.execute(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE messages (id INTEGER PRIMARY KEY, team TEXT, from_agent TEXT,"
            " to_agent TEXT, body TEXT, created_at TEXT, read_at TEXT);"
            "CREATE TABLE events (seq INTEGER PRIMARY KEY, type TEXT, id TEXT, team TEXT,"
            " from_agent TEXT, to_agent TEXT, body TEXT, msg_id TEXT, agent TEXT, at TEXT"
            f"{', legacy_id INTEGER' * linked});"
            "CREATE TABLE read_cursors (team TEXT, agent TEXT, local_position INTEGER)"
        ).fetchall()

    def insert(self, table, **row):
        query = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        self.db.execute(query, tuple(row.values()))
        return self.db.last_insert_rowid()

    def send(self, body, sender="lead", to="worker", team="shop", at=NOON, only=None, **event):
        """To both tables, unless `only` names one. Return the row's id."""
        common, row = {"team": team, "from_agent": sender, "to_agent": to, "body": body}, None
        if only != "events":
            row = self.insert("messages", **common, created_at=at)
        if only != "messages":
            event = {"id": f"event-{row}"} | event | ({"legacy_id": row} if self.linked else {})
            self.insert("events", type="message_sent", **common, at=at, **event)
        return row

    def mark_read(self, message, agent="worker"):
        self.insert("events", type="message_read", team="shop", agent=agent, msg_id=str(message))

    def register(self, team, agents):
        config = self.folder / "teams" / team / "config.json"
        config.parent.mkdir(parents=True)
        config.write_text(json.dumps({"name": team, "agents": agents}, indent=1))
        return config


def bring(machine, tool, path, **how):
    with machine.open() as node:
        return import_history(node, tool, str(path), **how)


def mail(machine, team="shop"):
    with machine.open() as node:
        return list(history(find_team(node, team), 0))


def read_by(machine, team="shop"):
    """For each body, the seats that have read or acknowledged it."""
    with machine.open() as node:
        return {
            message.body: [
                each.seat for each in receipts(node, message.id) if each.state in ("read", "acked")
            ]
            for message in history(find_team(node, team), 0)
        }


def said(report):
    return "\n".join(note.text for note in report.notes)
