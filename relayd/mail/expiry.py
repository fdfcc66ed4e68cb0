"""This module tells senders of mail that expired unread.

Each node judges expiry by its own clock, so the recipient's node reports it. The sender's node does
so a little later if that has not happened, as when the other is away or runs an older version.
"""

from collections import defaultdict

from relayd.common.names import SHORT_ID
from relayd.common.text import one_line, pluralize
from relayd.common.times import rfc3339
from relayd.mail.events import ExpiryReported
from relayd.mail.messages import load_header
from relayd.mail.system_mail import send_system_mail
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import Team, team_by_id

_GRACE_MS = 60_000  # for a receipt, or the other node's report, to reach the sender's node
_RECHECK_S = 60.0  # a timer does not follow a clock that is set, or a machine that sleeps
_PER_REPORT = 200
# Mail that had expired before the store was upgraded is left alone.
_UNREPORTED = """
FROM deliveries d INDEXED BY deliveries_unreported CROSS JOIN messages m USING (pos)
WHERE state < 3 AND NOT withdrawn AND expires_ms IS NOT NULL AND NOT expiry_reported
    AND ?1 IN (d.node, m.node) AND (pos > ?2 OR expires_ms > ?3) AND NOT after_removal
    AND sender = coalesce(?4, sender)
    AND EXISTS (SELECT 1 FROM members WHERE team = d.team AND key = ?1 AND is_member)
"""
_DUE_MS = f"expires_ms + (d.node != ?1) * {_GRACE_MS}"


def _values(node: Node, sender: str | None) -> tuple[bytes, int, int, str | None]:
    return node.me, *node.setting("expiry_reports_after", tuple[int, int], (0, 0)), sender


def due_in_s(node: Node, sender: str | None = None) -> float | None:
    """How soon to look again: 0 if a report is due, None if no mail can expire."""
    query = f"SELECT {_DUE_MS} {_UNREPORTED} ORDER BY expires_ms LIMIT {_PER_REPORT}"
    if not (due_ms := node.db.column(query, *_values(node, sender))):
        return None
    return min(max(0.0, float(min(due_ms) - node.now_ms()) / 1000), _RECHECK_S)


def report_expired(node: Node, only_to: str | None = None) -> None:
    """Safe to repeat. It takes no lock unless a report is due."""
    while due_in_s(node, only_to) == 0:
        with node.transaction():
            groups: dict[tuple[bytes, str, bytes, bytes], dict[int, list[str]]] = {}
            for team, sender, author, key, pos, seat in node.db.rows(
                f"SELECT d.team, sender, m.node, d.node, pos, seat {_UNREPORTED}"
                f" AND expires_ms <= ?5 AND {_DUE_MS} <= ?5",
                *(*_values(node, only_to), node.now_ms()),
            ):
                group = groups.setdefault((team, sender, author, key), defaultdict(list))
                group[pos].append(seat)
            for (team, sender, author, key), missed in groups.items():
                _report(team_by_id(node, team), sender, author, key, missed)


def _report(
    team: Team, sender: str, author: bytes, key: bytes, missed: dict[int, list[str]]
) -> None:
    node, seats, ids, lines = team.node, Seats(team), [], []
    for pos, names in missed.items():
        header = load_header(seats, pos)
        ids.append(bytes.fromhex(header.id))
        to = ", ".join(seats.address(name, key) for name in names[:5]) + ", …" * (len(names) > 5)
        lines.append(
            f"- {header.id[:SHORT_ID]} to {to}, dated {header.sent_at}, expired at "
            f"{header.expires_at}: {one_line(header.subject)}"
        )
    for start in range(0, len(ids), _PER_REPORT):
        node.record(team.id, ExpiryReported(tuple(ids[start : start + _PER_REPORT]), key))
    if len(lines) > _PER_REPORT:
        lines[_PER_REPORT:] = [f"- and {len(lines) - _PER_REPORT:,} more"]
    if seat := seats.get(sender, author):
        what = f"The message {ids[0].hex()[:SHORT_ID]}" if len(ids) == 1 else None
        subject = f"{what or pluralize(len(ids), 'message')} expired unread"
        body = [f"{subject}.", "", *lines, "", _advice(team, author, key), ""]
        send_system_mail(team, seat, subject, "\n".join(body))


def _advice(team: Team, author: bytes, key: bytes) -> str:
    node, where = team.node, team.node_name(key)
    again = "Send it again if it still matters."
    if key != node.me:
        return f"No read receipt has come from {where}. {again}"
    if key == author:
        return again
    return (
        f"The time on {where} is {rfc3339(node.now_ms())}. If that is far from the time on "
        f"{team.node_name(author)}, set the clock that is wrong. {again}"
    )
