"""This module writes records as Markdown.

Texts are quoted or escaped, so that none passes for structure.
"""

import re
from collections.abc import Iterator

from relayd.common.names import SHORT_ID
from relayd.common.text import escape_controls, format_size, one_line
from relayd.export.records import ExportRecord


def _plain(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>&#|])", r"\\\1", one_line(str(text)))


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in escape_controls(text).splitlines())


def _facts(record: ExportRecord, *names: str) -> str:
    values = {name: record[name] for name in names if record[name] not in (None, "", [])}
    lists = {name: ", ".join(value) for name, value in values.items() if isinstance(value, list)}
    return "\n".join(
        f"- {name.replace('_', ' ').capitalize()}: {_plain(value)}"
        for name, value in (values | lists).items()
    )


def _message(message: ExportRecord) -> Iterator[str]:
    yield f"## {_plain(message['subject'])}"
    yield _facts(
        message, "id", "from", "node", "to", "sent_at", "reply_to", "summary", "stale", "imported"
    )
    yield _quoted(message["body"])
    yield _attachments(message)


def _attachments(record: ExportRecord) -> str:
    return "\n".join(
        f"- Attached, not included: {_plain(each['name'])}, {format_size(each['size'])}, "
        f"SHA-256 {_plain(each['sha256'])}"
        for each in record["attachments"]
    )


def _task(task: ExportRecord) -> Iterator[str]:
    yield f"# Task {task['id'][:SHORT_ID]}: {_plain(task['title'])}"
    yield _facts(task, "state", "reason", "owner", "priority", "assignee", "tag", "scope", "after")
    yield from _sections(task, "description", "acceptance")
    for step in task["history"]:
        void = "" if step["counted"] else " (did not stand)"
        yield f"## {step['at'][:19]}Z: {step['what']} by {_plain(step['by'])}{void}"
        yield _quoted(step["note"])
        yield _attachments(step)
        if handover := step["handover"]:
            yield _facts(handover, "branch", "commit", "files")
            yield from _sections(
                handover, "state", "decisions", "questions", "verified", "next_action"
            )


def _sections(record: ExportRecord, *names: str) -> Iterator[str]:
    for name in names:
        if value := record[name]:
            text = value if isinstance(value, str) else "\n".join(f"- {line}" for line in value)
            yield f"**{name.replace('_', ' ').capitalize()}**\n\n{_quoted(text)}"


def markdown(record: ExportRecord) -> str:
    if record["type"] in ("team", "room"):
        return f"# {record['type'].capitalize()} {_plain(record['name'])}\n\n"
    parts = _task(record) if record["type"] == "task" else _message(record)
    return "".join(f"{part}\n\n" for part in parts if part)
