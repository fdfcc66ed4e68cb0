"""This module gathers status from the store and the link report. It needs no daemon."""

import time

import msgspec

import relayd
from relayd.broker.broker_status import broker_problems, broker_statuses
from relayd.common.text import one_line
from relayd.common.times import rfc3339
from relayd.daemon.record import DaemonRecord, running_daemon
from relayd.links.link_status import link_statuses
from relayd.mail import unused_seats as unused
from relayd.seats.directory import Seat, Seats
from relayd.status import problems
from relayd.status.attention import list_attention, seen_by_key, without_details
from relayd.status.files import file_status
from relayd.status.lag import node_progress
from relayd.status.model import DaemonStatus, NodeStatus, SeatStatus, Status, TeamStatus
from relayd.status.seats import seat_statuses
from relayd.status.single_points import BROKER, parts_without, single_point_advice, team_links
from relayd.store.node import Node
from relayd.teams.directory import Team, projects, select_teams
from relayd.teams.known_nodes import peer_labels
from relayd.teams.node_reports import NodeProgress, NodeReport, read_node_reports
from relayd_sync.links.report import EngineReport, NodeContact, read_report
from relayd_sync.storage.clock import events_beyond
from relayd_sync.storage.events import author_of


class StatusQuery(msgspec.Struct, forbid_unknown_fields=True):
    team: str | None = None
    all: bool = False  # long-unused seats too


def status(node: Node, team_name: str | None = None, *, all_seats: bool = False) -> Status:
    daemon, report = running_daemon(node.home), read_report(node.home.link_report)
    with node.db.snapshot():
        rosters = [Seats(team) for team in select_teams(node, team_name)]
        links = link_statuses(node, report, running=daemon is not None)
        brokers = broker_statuses(node, report, running=daemon is not None)
        if team_name:
            brokers = [each for each in brokers if each.team == rosters[0].team.name]
        needs_daemon = any(len(seats.team.members) > 1 for seats in rosters)
        wrong = [
            *problems.daemon_problems(daemon, needed=needs_daemon),
            *problems.machine_problems(node, daemon),
            *problems.link_problems(links),
            *broker_problems(brokers),
            *problems.fault_problems(report, peer_labels(node)),
            *(p for seats in rosters for p in problems.team_problems(seats, report, daemon)),
        ]
        words = read_node_reports(node.home)
        teams = [
            _team(seats, report, words.get(seats.team.id, {}), daemon, all_seats)
            for seats in rosters
        ]
        wrong += [*problems.seat_problems(teams), *problems.config_problems(node.home)]
        waiting = without_details(list_attention(node, team_name))
        files, advice = file_status(node), list(single_point_advice(node, teams))
        return Status(
            node.name,
            node.me.hex(),
            _daemon(daemon),
            teams,
            links,
            wrong,
            waiting,
            files,
            advice,
            brokers,
        )


def status_for_key(team: Team, *, all_seats: bool) -> Status:
    """A granted key sees its team, and nothing of this machine's links or folders."""
    seen = status(team.node, team.id.hex(), all_seats=all_seats)
    seen.links, seen.teams[0].projects, seen.files = [], [], None
    seen.brokers = []
    seen.problems = [problem for problem in seen.problems if problem.team]
    seen.attention = seen_by_key(seen.attention)
    return seen


def seat_status(seats: Seats, seat: Seat) -> SeatStatus:
    """Of one seat, even if lists fold it away."""
    home = seats.team.node.home
    contacts = _contacts(seats.team, read_report(home.link_report), running_daemon(home))
    return seat_statuses(seats, [seat], contacts)[0]


def only_problems(full: Status) -> Status:
    """The same shape, holding only what is wrong."""
    troubled = {problem.team for problem in full.problems}
    teams = [
        msgspec.structs.replace(
            team, nodes=[], seats=[s for s in team.seats if s.state == "broken"]
        )
        for team in full.teams
        if team.name in troubled
    ]
    links = [link for link in full.links if link.state == "refused"]
    brokers = [each for each in full.brokers if each.error]
    return msgspec.structs.replace(full, teams=teams, links=links, brokers=brokers)


def _daemon(daemon: DaemonRecord | None) -> DaemonStatus:
    if daemon is None:
        return DaemonStatus(running=False)
    return DaemonStatus(
        True, daemon.pid, daemon.version, daemon.options.listen, daemon.options.http
    )


def _contacts(
    team: Team, report: EngineReport, daemon: DaemonRecord | None
) -> dict[bytes, NodeContact]:
    contacts = report.contacts.get(team.id, {})
    for contact in contacts.values():
        contact.reachable &= daemon is not None
        if contact.reachable:
            contact.last_seen = time.time()
    return contacts


def _team(
    seats: Seats,
    report: EngineReport,
    words: dict[bytes, NodeReport],
    daemon: DaemonRecord | None,
    all_seats: bool,
) -> TeamStatus:
    team, node = seats.team, seats.team.node
    contacts = _contacts(team, report, daemon)
    listed, folded = (seats.open, 0) if all_seats else unused.listed(seats)
    heights = node.clock(team.id).heights()
    nodes = {key: _node(team, key, contacts, words.get(key), daemon) for key in team.members}
    broker = report.brokers.get(team.id)
    level = heights if broker and broker.is_level else None
    known = node_progress(contacts, words, level_heights=level) | {node.me: NodeProgress(heights)}
    for key, progress in known.items():
        if key in nodes and (key in contacts or key == node.me):
            nodes[key].lag = events_beyond(heights, progress.heights) + progress.missing
            nodes[key].ahead = events_beyond(progress.heights, heights)
    if broker and node.me in nodes:
        nodes[node.me].broker = broker.state if daemon else "down"
    links = team_links(team, report, words)
    for key, each in nodes.items():
        each.links = sorted(map(team.node_name, links[key] - {BROKER}))
        parts = parts_without(links, key)
        each.separates = sorted(sorted(map(team.node_name, part)) for part in parts)
    return TeamStatus(
        name=team.name,
        id=team.id.hex(),
        clock={_stream_name(stream): seq for stream, seq in heights.items()},
        nodes=sorted(nodes.values(), key=lambda each: each.name),
        seats=seat_statuses(seats, listed, contacts),
        folded_seats=folded,
        projects=[root for root, owner in projects(node).items() if owner == team.id],
    )


def _stream_name(stream: bytes) -> str:
    author = author_of(stream)
    return f"{author.hex()[:16]}.{stream.removeprefix(author).hex()}"


def _node(
    team: Team,
    key: bytes,
    contacts: dict[bytes, NodeContact],
    word: NodeReport | None,
    daemon: DaemonRecord | None,
) -> NodeStatus:
    this_node, contact = key == team.node.me, contacts.get(key)
    neighbours = word.neighbours if word else []
    if this_node:
        version = _daemon(daemon).version or relayd.__version__
        contact = NodeContact(time.time(), True, version=version)
        neighbours = [other for other, c in contacts.items() if c.is_neighbour]
    elif word and contact and contact.heights is None:  # it is, or last was, behind a hub
        contact = msgspec.structs.replace(contact, version=one_line(word.version))
    query = "SELECT sum(in_transit) FROM mail_counts WHERE team = ? AND node = ?"
    return NodeStatus(
        name=team.node_name(key),
        key=key.hex(),
        this_node=this_node,
        role=team.roster[key].role,
        reachable=contact is not None and contact.reachable,
        last_seen=rfc3339(int(contact.last_seen * 1000)) if contact else None,
        via=team.node_name(contact.via) if contact and contact.via else None,
        by_broker=contact is not None and contact.reachable and contact.by_broker,
        broker=one_line(word.broker) if word and word.broker else None,
        version=contact.version if contact else None,
        in_transit=team.node.db.value(query, team.id, key) or 0,
        neighbours=sorted(team.node_name(each) for each in neighbours if each in team.members),
    )
