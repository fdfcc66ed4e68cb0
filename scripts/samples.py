"""Writes tests/fixtures/samples: a small store of agmsg and one of Roundtable Messaging.

Neither tool is in a package registry, so this writes their formats itself. The rows and files match
what the real tools stored for the same messages. Run it with `scripts/fixtures samples`.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "tests/fixtures/samples"
EARLIER, LATER = "2026-12-25T16:53:12Z", "2026-12-25T16:53:13Z"

AGMSG_TEAMS = {
    "shop": {
        "lead": [("claude-code", "/srv/shop")],
        "worker": [("codex", "/srv/shop"), ("codex", "/srv/shop/web")],
    },
    "docs": {"Writer": [("claude-code", "/srv/docs")], "lead": [("codex", "/srv/docs")]},
}
DONE = "Done. It's in `parse.py`:\n\n  - ISO 8601\n  - $HOME is untouched"
AGMSG_MESSAGES = [
    ("shop", "lead", "worker", "Please normalise the CSV dates.", EARLIER, EARLIER),
    ("shop", "worker", "lead", DONE, EARLIER, None),
    ("shop", "lead", "worker", "リリース前にデータベースの移行を確認してください", EARLIER, None),
    ("shop", "lead", "retired-bot", "Nobody registered this name.", EARLIER, None),
    ("docs", "lead", "Writer", "Café menu page 🍰", LATER, None),
]


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def json_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


def write_agmsg(folder: Path) -> None:
    """The layout from before version 1, which has only the table `messages`."""
    for team, roster in AGMSG_TEAMS.items():
        agents = {
            name: {"registrations": [{"type": kind, "project": path} for kind, path in places]}
            for name, places in roster.items()
        }
        config = {"name": team, "agents": agents, "created_at": EARLIER}
        write(folder / "teams" / team / "config.json", json_line(config))
    (folder / "db").mkdir()
    with closing(sqlite3.connect(folder / "db/messages.db")) as store, store:
        store.execute(
            "CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, team TEXT,"
            " from_agent TEXT, to_agent TEXT, body TEXT, created_at TEXT, read_at TEXT)"
        )
        store.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)", AGMSG_MESSAGES)


def write_roundtable(folder: Path) -> None:
    """Three messages, and the receipt for the first."""

    def say(number: int, ms: int, sender: str, to: str, kind: str, body: str, box: str) -> str:
        name = f"20261225T165314Z-{sender}-to-{to}-{number}"
        text = f"[{sender.upper()}→{to.upper()} {kind} id={name}] {body}"
        is_receipt = kind == "sync-ack"
        write(folder / "inbox" / to / box / f"{'ack-' * is_receipt}{name}.md", text)
        event = {
            "schema": "roundtable.message_event.v1",
            "msg_id": name,
            "event_id": f"{name}:pending:1",
            "ts": f"2026-12-25T16:53:14.{ms}Z",
            "from": sender,
            "to": to,
            "kind": kind,
            "body": None if is_receipt else body,
            "rendered_text": text,
            "send_text": text.replace("\n", " "),
            **dict.fromkeys(("workspace_ref", "surface_ref", "pane_ref")),
            "submit": "none",
            "lifecycle": "pending",
            "refs": [body.removeprefix("refs=")] if is_receipt else [],
            "correlation": {},
            "source": "rt-say",
        }
        write(folder / "messages" / f"{sender}.jsonl", json_line(event))
        return name

    request = "Review the parser.\nTwo lines, one “quote”."
    first = say(15404, 466, "claude", "codex", "request", request, "cur")
    say(15405, 533, "claude", "codex", "fyi", "Second note", "new")
    say(15406, 594, "codex", "claude", "answer", "Looks fine", "new")
    say(15411, 735, "codex", "claude", "sync-ack", f"refs={first}", "new")


if __name__ == "__main__":
    shutil.rmtree(SAMPLES, ignore_errors=True)
    write_agmsg(SAMPLES / "agmsg")
    write_roundtable(SAMPLES / "roundtable/.roundtable")
