"""This module tells whoever asked a question that its recipient has stopped with no reply.

Only the asker's node keeps the question open and judges it, from receipts and presence. What it
sends is no reply, so the real one is still awaited and delivered.
"""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from relayd.common.names import short_id
from relayd.mail.messages import LazyMessages, load_header, locate_in
from relayd.mail.replies import replies_to
from relayd.mail.system_mail import send_system_mail
from relayd.mail.tables import DeliveryState
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat, Seats
from relayd.seats.health import HealthReports, SeatHealth, read_health_reports
from relayd.seats.manage import RELAYD
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_sync.links.report import reachable_nodes

_OPEN = "open_questions"  # a setting: each `_Question`, by the send key of its notice
_MAX_OPEN = 100
_KEPT_MS = 86_400_000
# Presence can overtake a reply, and a daemon that restarts shows no agents for a moment.
_SETTLE_MS = 5000


class _Question(msgspec.Struct, frozen=True):
    """This is a message, and one recipient that has yet to reply to it."""

    team: bytes
    id: bytes
    asker: str
    to: tuple[str, bytes]
    asked_ms: int
    had_agent: bool
    silence: str | None = None  # what happened, as words that follow its name
    silent_since_ms: int = 0


def _open_questions(node: Node) -> dict[str, _Question]:
    return node.setting(_OPEN, dict[str, _Question], {})


def _health(reports: HealthReports, team: bytes, name: str, node: bytes) -> SeatHealth | None:
    report = reports.get(team, {}).get(node)
    return report.seats.get(name) if report else None


def expect_reply(actor: Actor, message: bytes, recipients: list[Seat]) -> None:
    node, team = actor.node, actor.team.id
    questions, reports = _open_questions(node), read_health_reports(node.home)
    for index, seat in enumerate(recipients[:_MAX_OPEN]):
        if not seat.is_person and seat != actor.seat:
            to = (seat.name, seat.node)
            has_agent = _health(reports, team, *to) is not None
            question = _Question(team, message, actor.seat.name, to, node.now_ms(), has_agent)
            questions[f"unanswered {message.hex()} {index}"] = question
    node.set_setting(_OPEN, dict(list(questions.items())[-_MAX_OPEN:]))


def unread_notices(actor: Actor, prefix: str) -> LazyMessages:
    """What relayd has said of this question that the asker has not read."""
    key = f"unanswered {locate_in(actor.team, prefix).id.hex()} "
    positions = actor.node.db.column(
        "SELECT pos FROM messages INDEXED BY messages_by_key CROSS JOIN deliveries USING (pos)"
        " WHERE send_key BETWEEN ?1 AND ?1 || '~' AND sender = ?2 AND seat = ?3 AND state < ?4",
        *(key, RELAYD, actor.seat.name, DeliveryState.read),
    )
    return LazyMessages(actor.seats, positions)


def report_unanswered(node: Node) -> Iterator[Callable[[Node], None] | float]:
    questions = _open_questions(node)
    reports = read_health_reports(node.home) if questions else {}
    for key, before in questions.items():
        question = _observe(node, before, reports)
        if question != before:
            yield partial(_store, key=key, question=question)
        elif question and question.silence:
            left_ms = _SETTLE_MS - abs(node.now_ms() - question.silent_since_ms)
            yield left_ms / 1000 if left_ms > 0 else partial(_tell, key=key, question=question)


def _observe(node: Node, question: _Question, reports: HealthReports) -> _Question | None:
    """The question as it stands now, or None if there is nothing more to say of it."""
    seats = Seats(team_by_id(node, question.team))
    asker = seats.get(question.asker, node.me)
    if asker is None or node.now_ms() - question.asked_ms > _KEPT_MS:
        return None
    pos, address = locate_in(seats.team, question.id.hex()).pos, seats.address(*question.to)
    replies = replies_to(Actor(seats, asker), question.id.hex())
    if load_header(seats, pos).stale or any(each.sender == address for each in replies):
        return None
    name, host = question.to[0], seats.current_node(*question.to)
    health, silence = _health(reports, question.team, name, host), None
    # A machine that is away says nothing of its agents.
    if host == node.me or host in reachable_nodes(node.home.link_report, question.team):
        query = "SELECT state FROM deliveries WHERE pos = ? AND seat = ? AND node = ?"
        is_read = (node.db.value(query, pos, *question.to) or 0) >= DeliveryState.read
        if health is None and question.had_agent:
            silence = "ended"
        elif health and health.limit:
            silence = "met a usage limit"
        elif health and health.presence == "idle" and is_read:
            silence = "went idle"
    since_ms = question.silent_since_ms if silence == question.silence else node.now_ms()
    had_agent = question.had_agent or health is not None
    return msgspec.structs.replace(
        question, had_agent=had_agent, silence=silence, silent_since_ms=since_ms
    )


def _store(node: Node, key: str, question: _Question | None) -> None:
    with node.transaction():
        questions = _open_questions(node) | {key: question}
        node.set_setting(_OPEN, {name: each for name, each in questions.items() if each})


def _tell(node: Node, key: str, question: _Question) -> None:
    with node.transaction():
        seats, short = Seats(team_by_id(node, question.team)), short_id(question.id)
        subject = f"{seats.address(*question.to)} {question.silence} without replying to {short}"
        advice = "A later reply still comes as mail. If you cannot wait, ask another or go on."
        if asker := seats.get(question.asker, node.me):
            send_system_mail(seats.team, asker, subject, f"{subject}.\n{advice}\n", key)
        _store(node, key, None)
