"""This module lists all that waits for a person in the fleet. It needs no daemon."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from typing import get_args

from msgspec.structs import replace

from relayd.access.policy import person_holds
from relayd.attention.agents import agent_items
from relayd.attention.dismissals import ItemDismissed, is_dismissed
from relayd.attention.mail import mail_items
from relayd.attention.model import AttentionItem, AttentionKind
from relayd.common.names import require_unique
from relayd.common.text import one_line
from relayd.common.times import rfc3339
from relayd.daemon.record import running_daemon
from relayd.seats.caller import Caller, refuse_agents, user_name
from relayd.seats.directory import Seat, Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.health import read_health_reports
from relayd.status.node_problems import NO_TEAM, RECHECK_S, own_problems
from relayd.store.node import Node
from relayd.teams.directory import Team, select_teams
from relayd.teams.node_reports import ReportedProblem, read_node_reports
from relayd_auth.errors import NotFound, Refused, RelaydError
from relayd_sync.links.report import NodeContact, read_report
from relayd_sync.util.cache_files import read_cache

_ORDER = get_args(AttentionKind)


def list_attention(
    node: Node,
    team: str | None = None,
    requests: Iterable[AttentionItem] | None = None,
    problems_here: dict[bytes, list[ReportedProblem]] | None = None,
) -> list[AttentionItem]:
    """The most pressing kind comes first, and in each kind the oldest.

    Only the daemon has the text of approvals and prompts, and it gives them as `requests`.
    It may also give the problems that it has already found.
    """
    is_up, users = running_daemon(node.home) is not None, {user_name()}
    if requests is None:
        requests = read_cache(node.home.request_report, list[AttentionItem]) if is_up else []
    contacts = _contacts(node)
    healths, reports = read_health_reports(node.home), read_node_reports(node.home)
    with node.db.snapshot():
        teams, own = select_teams(node, team), problems_here or own_problems(node)
        found = [each for each in requests if not team or each.team == teams[0].name]
        answerable = {(each.team, each.node, each.seat) for each in found if each.kind == "prompt"}
        found += (_problem(node.name, None, each) for each in own[NO_TEAM])
        for each in teams:
            seats, away = Seats(each), cache(partial(_away, each, contacts))
            problems = {key: report.problems for key, report in reports.get(each.id, {}).items()}
            found += (
                replace(item, stale=item.node != each.node_name(node.me) and item.node in away())
                for item in (
                    *agent_items(seats, healths.get(each.id, {})),
                    *_problems(each, own.get(each.id, []), problems),
                )
                if item.kind != "prompt" or (item.team, item.node, item.seat) not in answerable
            )
            mailboxes = _own_mailboxes(seats)
            users |= {seat.name.removesuffix(PERSON_SUFFIX) for seat in mailboxes}
            found += mail_items(seats, mailboxes)
        unique = {item.id: item for item in reversed(found)}.values()
        kept = [item for item in unique if not is_dismissed(node, users, item.id, item.since)]
    return sorted(kept, key=lambda item: (_ORDER.index(item.kind), item.since, item.id))


def _own_mailboxes(seats: Seats) -> list[Seat]:
    """Those of this user's name on any node, and of whoever may answer for this machine."""
    team, name = seats.team, user_name() + PERSON_SUFFIX
    return [
        seat
        for seat in seats.open_where("name LIKE ?2", f"%{PERSON_SUFFIX}")
        if seat.name == name or _is_owner(team, seat)
    ]


def _is_owner(team: Team, seat: Seat) -> bool:
    with suppress(RelaydError):  # A policy file that cannot be read names nobody.
        return person_holds(team.node, "approve", team.id, seat.name, seat.node, "*")
    return False


def _contacts(node: Node) -> dict[bytes, dict[bytes, NodeContact]]:
    return read_report(node.home.link_report).contacts if running_daemon(node.home) else {}


def _away(team: Team, contacts: dict[bytes, dict[bytes, NodeContact]]) -> set[str]:
    near = {key for key, contact in contacts.get(team.id, {}).items() if contact.reachable}
    return {team.node_name(key) for key in team.members.keys() - near - {team.node.me}}


def nodes_away(node: Node, team: str | None = None) -> list[str]:
    """The nodes whose newest items cannot be known here."""
    contacts = _contacts(node)
    return sorted({name for each in select_teams(node, team) for name in _away(each, contacts)})


def seen_by_key(items: Iterable[AttentionItem]) -> list[AttentionItem]:
    """A granted key sees its team, and nothing of a machine or of a person's mail."""
    return without_details(item for item in items if item.team and item.kind != "mail")


def without_details(items: Iterable[AttentionItem]) -> list[AttentionItem]:
    return [replace(item, detail=None) for item in items]


def _problems(
    team: Team, own: list[ReportedProblem], others: dict[bytes, list[ReportedProblem]]
) -> Iterator[AttentionItem]:
    said: set[str] = set()  # Every node sees some problems of a team, such as a name claimed twice.
    for key, reported in sorted((others | {team.node.me: own}).items()):
        for problem in reported:
            if (key == team.node.me or key in team.members) and problem.what not in said:
                said.update([problem.what] if problem.of_team else [])
                # A node that is still joining has no name in the team yet.
                where = team.node_name(key) if key in team.roster else team.node.name
                yield _problem(where, team.name, problem)


def _problem(where: str, team: str | None, problem: ReportedProblem) -> AttentionItem:
    return AttentionItem(
        id=problem.id,
        kind="problem" if problem.paused is None else "paused",
        node=where,
        seat=one_line(problem.paused or "") or None,
        since=rfc3339(problem.since_ms),
        text=f"On {where}: {one_line(problem.what)}",
        next_step=one_line(problem.fix),
        team=team if problem.of_team else None,
    )


def pick_item(items: Iterable[AttentionItem], prefix: str) -> AttentionItem:
    start = prefix.strip().lower()
    found = [item for item in items if start and item.id.startswith(start)]
    how = "It may be settled; `relayd attention` shows what waits."
    return require_unique(found, "item", prefix, NotFound(f"No item {prefix!r} is waiting.", how))


def dismiss(node: Node, caller: Caller, prefix: str) -> AttentionItem:
    """Hide an item. That neither answers a request nor reads a message."""
    refuse_agents(node, caller, "dismiss what waits for a person")
    item = pick_item(list_attention(node), prefix)
    teams = [each for each in select_teams(node, item.team) if node.me in each.members]
    if not teams:
        raise Refused(
            "A dismissal is kept in a team's log, and this item has none.", item.next_step
        )
    # The daemon may not have noted this problem yet, and will then give it a later start.
    margin_ms = int(2000 * RECHECK_S) if item.kind == "problem" else 0
    since_ms = round(datetime.fromisoformat(item.since).timestamp() * 1000)
    through_ms = max(since_ms + margin_ms, node.now_ms())
    with node.transaction():
        for team in teams:
            node.record(team.id, ItemDismissed(item.id, user_name(), through_ms))
    return replace(item, detail=None)
