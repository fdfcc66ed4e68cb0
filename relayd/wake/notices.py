"""This module decides what an agent is told, in a notice of one line.

It is recorded before it is sent, so none doubles.
"""

import msgspec

from relayd.daemon.record import running_daemon
from relayd.mail import inbox, receipts
from relayd.mail.messages import load_header
from relayd.mail.tables import DeliveryState
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.directory import Seat, Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd.wake import alerts, budget, reminders, usage_limits
from relayd.wake.notice_text import MailNews, notice_line
from relayd.wake.stalls import UnreadState

TABLES = """
CREATE TABLE notices (mark TEXT PRIMARY KEY, generation INTEGER NOT NULL, notice BLOB NOT NULL);
"""
CONFIRM_TIMEOUT_MS = 30_000  # for evidence that an idle agent took it; a queue may need 10 s
_ALERTS_AT_ONCE = 10
_LAPSED_KEPT = 10


class Notice(msgspec.Struct, frozen=True):
    mark: str
    generation: int
    route: str
    line: str
    messages: list[bytes]
    sent_ms: int
    wakes: bool  # as opposed to riding on a turn that was starting anyway
    lapsed: bool = False  # no longer waited for, though it may yet be taken
    alerts: tuple[int, ...] = ()
    mid_turn: bool = False
    is_retry: bool = False  # the one before it did not get the mail read


def unconfirmed(node: Node, generation: int) -> Notice | None:
    query = "SELECT notice FROM notices WHERE generation = ? ORDER BY rowid DESC LIMIT 1"
    packed = node.db.value(query, generation)
    return packed and msgspec.msgpack.decode(packed, type=Notice)


def _mailbox(node: Node, binding: Binding) -> tuple[Seats, Seat] | None:
    seats = Seats(team_by_id(node, binding.team))
    current = bindings.by_generation(node, binding.generation)
    seat = seats.get(binding.seat, node.me)
    return (seats, seat) if seat and seat.is_open and current and not current.ended else None


def backlog(node: Node, binding: Binding, *, may_remind: bool = True) -> UnreadState:
    """Say what waits for this agent, and whether it may be woken for that now."""
    if (mailbox := _mailbox(node, binding)) is None:
        return UnreadState()
    limit = usage_limits.current(node, binding.generation)
    is_paused = budget.is_paused(node, binding.team, binding.seat)
    has_new, noticed = bool(inbox.unnoticed(*mailbox, 1)), inbox.first_noticed(*mailbox)
    told = reminders.told_of(node, binding.generation, noticed.id) if noticed else reminders.Told()
    if is_cut_short := bool(limit and not noticed and _works_unattended(node, binding)):
        told = usage_limits.retries(node, binding.generation)
    is_time = told.is_due(node.now_ms(), limited=bool(limit))
    has_news = has_new or alerts.is_pending(node, binding, waking=True)
    if has_new and inbox.unnoticed(*mailbox, 1, from_people=True):
        due = True
    elif is_paused:
        due = False
    elif limit and not is_time:  # each message would spend a wake on a turn that fails
        due = bool(inbox.urgent(*mailbox))
    else:
        due = has_news or bool((noticed or is_cut_short) and is_time and may_remind)
    return UnreadState(has_new or bool(noticed), due, told, is_paused, limit)


def _works_unattended(node: Node, binding: Binding) -> bool:
    """Whether no person would prompt it again after a turn that failed."""
    query = "SELECT 1 FROM tasks INDEXED BY tasks_of_agents WHERE team = ? AND node = ?"
    query += " AND generation = ? AND state = 'active'"
    return bool(
        binding.spawned_by or node.db.value(query, binding.team, node.me, binding.generation)
    )


def is_due(node: Node, binding: Binding) -> bool:
    """Whether the agent has something to be told, for which it may be woken."""
    return backlog(node, binding).due


def prepare(
    node: Node,
    binding: Binding,
    route: str,
    *,
    typed: bool = False,
    wakes: bool = True,
    brief: bool = False,
) -> Notice | None:
    """None if there is nothing to tell, a notice is already on its way, or the budget is spent."""
    with node.transaction():
        earlier, mailbox = unconfirmed(node, binding.generation), _mailbox(node, binding)
        if mailbox is None or (earlier and _is_in_flight(node, earlier)):
            return None
        pending = alerts.collect(node, binding, 1 if brief else _ALERTS_AT_ONCE)
        found = backlog(node, binding)
        if not (found.due or (pending and not wakes)):
            return None
        seats, seat = mailbox
        if inbox.unnoticed(seats, seat, 1, from_people=True):
            budget.resume(node, binding.team, seat.name)
        elif wakes and not budget.allows(seats.team, seat.name):
            return None
        mail, is_reminder = inbox.unnoticed(seats, seat), False
        if not (mail or pending) and (noticed := inbox.first_noticed(seats, seat)):
            mail, is_reminder = [noticed], True
        if found.limit and wakes and not (mail or pending):
            alerts.add(node, binding.generation, usage_limits.GO_ON)
            pending = alerts.collect(node, binding, 1)
        news = None
        if mail:
            shown = (inbox.urgent(seats, seat) or mail)[-1]
            news = _news(seats, seat, shown, typed=typed, is_reminder=is_reminder)
        notice = _compose(node, binding, route, mail, news, pending, brief=brief)
        return _store(node, notice, wakes=wakes, is_retry=is_reminder or bool(found.limit))


def prepare_for_tool_call(node: Node, binding: Binding) -> Notice | None:
    """Tell of alerts and urgent mail alone. It starts no turn, so it is outside the budget."""
    with node.transaction():
        if (mailbox := _mailbox(node, binding)) is None:
            return None
        mail, pending = inbox.urgent(*mailbox), alerts.collect(node, binding, _ALERTS_AT_ONCE)
        earlier = unconfirmed(node, binding.generation)
        if earlier and _is_in_flight(node, earlier):  # as from a tool call that runs beside this
            mail = [each for each in mail if each.id not in earlier.messages]
            pending = [each for each in pending if each.id not in earlier.alerts]
        news = _news(*mailbox, mail[-1]) if mail else None
        return _store(node, _compose(node, binding, "hooks", mail, news, pending), mid_turn=True)


def _news(
    seats: Seats,
    seat: Seat,
    shown: inbox.UnreadDelivery,
    *,
    typed: bool = False,
    is_reminder: bool = False,
) -> MailNews:
    quoted = not typed or _may_be_typed(seats, seat, shown)
    unread = inbox.counts(seats, seat).unread
    return MailNews(load_header(seats, shown.pos, seat.name), unread, quoted, is_reminder)


def _compose(
    node: Node,
    binding: Binding,
    route: str,
    mail: list[inbox.UnreadDelivery],
    news: MailNews | None,
    pending: list[alerts.Alert],
    *,
    brief: bool = False,
) -> Notice:
    mark, ids = node.random(4).hex(), [each.id for each in mail]
    line = notice_line(mark, [each.text for each in pending], news, brief=brief)
    told = tuple(each.id for each in pending)
    return Notice(mark, binding.generation, route, line, ids, node.now_ms(), False, alerts=told)


def _store(node: Node, notice: Notice, **how: bool) -> Notice | None:
    if not (notice.messages or notice.alerts):
        return None
    notice = msgspec.structs.replace(notice, **how)
    row = (notice.mark, notice.generation, msgspec.msgpack.encode(notice))
    node.db.run("REPLACE INTO notices VALUES (?, ?, ?)", *row)
    return notice


def _is_in_flight(node: Node, notice: Notice) -> bool:
    """One can wait out a long turn in the agent's queue, so the daemon says when it has lapsed."""
    is_recent = abs(node.now_ms() - notice.sent_ms) < CONFIRM_TIMEOUT_MS
    return not notice.lapsed and (is_recent or running_daemon(node.home) is not None)


def _may_be_typed(seats: Seats, seat: Seat, mail: inbox.UnreadDelivery) -> bool:
    """Another machine's words are not typed, or mail would be a way round the policy on `poke`."""
    node = seats.team.node
    sender, origin = node.db.row("SELECT sender, node FROM messages WHERE pos = ?", mail.pos)
    if origin == node.me:
        return True
    from relayd.access.policy import decide  # not for a hook to import
    from relayd_auth.policy import AccessRequest

    asker = sender.removesuffix(PERSON_SUFFIX)
    question = AccessRequest("poke", seats.team.id.hex(), asker, origin.hex(), seat.name)
    return decide(node, question).effect == "allow"


def confirm(node: Node, generation: int, mark: str) -> None:
    """There is evidence that this agent took that notice."""
    with node.transaction():
        query = "SELECT notice FROM notices WHERE mark = ? AND generation = ?"
        packed = node.db.value(query, mark, generation)
        binding = bindings.by_generation(node, generation)
        if packed is None or binding is None:
            return
        notice = msgspec.msgpack.decode(packed, type=Notice)
        # One told at a tool call leaves out ordinary mail, so it stands for no earlier notice.
        node.db.run(
            "DELETE FROM notices WHERE generation = ?1 AND (mark = ?2"
            " OR NOT ?3 AND rowid < (SELECT rowid FROM notices WHERE mark = ?2))",
            *(generation, mark, notice.mid_turn),
        )
        if notice.wakes:
            budget.record_wake(node, binding.team, binding.seat)
        alerts.remove(node, notice.alerts)
        if notice.is_retry and not notice.messages:
            usage_limits.record_retry(node, generation)
        if notice.messages and (mailbox := _mailbox(node, binding)):
            receipts.mark(*mailbox, DeliveryState.noticed, notice.messages)
            if unread := inbox.first_noticed(*mailbox):
                reminders.record(node, generation, unread.id, is_reminder=notice.is_retry)


def is_obsolete(node: Node, notice: Notice) -> bool:
    """Whether the mail that it tells of has been read, and it tells of nothing else."""
    if notice.alerts:
        return False
    binding = bindings.by_generation(node, notice.generation)
    mailbox = _mailbox(node, binding) if binding else None
    # Mail is read from the oldest, so the newest nearly always settles it.
    return not mailbox or not inbox.is_any_unread(*mailbox, reversed(notice.messages))


def mark_lapsed(node: Node, notice: Notice) -> None:
    """Let another be sent. This one is kept, as a person may yet press Enter on it."""
    with node.transaction():
        _update(node, notice, lapsed=True)
        node.db.run(
            "DELETE FROM notices WHERE rowid IN (SELECT rowid FROM notices WHERE generation = ?"
            " ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            *(notice.generation, _LAPSED_KEPT),
        )


def forget_lines(node: Node, erased: set[bytes]) -> None:
    """A notice's line may quote the subject of a message that it tells of."""
    for mark, packed in node.db.rows("SELECT mark, notice FROM notices"):
        notice = msgspec.msgpack.decode(packed, type=Notice)
        if erased.intersection(notice.messages):
            _update(node, notice, line=notice_line(mark, [], None, brief=True))


def _update(node: Node, notice: Notice, **changes: object) -> None:
    """It changes the stored one, since a copy in memory may quote mail that was erased since."""
    for packed in node.db.column("SELECT notice FROM notices WHERE mark = ?", notice.mark):
        changed = msgspec.structs.replace(msgspec.msgpack.decode(packed, type=Notice), **changes)
        row = (msgspec.msgpack.encode(changed), notice.mark)
        node.db.run("UPDATE notices SET notice = ? WHERE mark = ?", *row)


def withdraw(node: Node, notice: Notice) -> None:
    """For one that was never handed over."""
    with node.transaction():
        node.db.run("DELETE FROM notices WHERE mark = ?", notice.mark)
