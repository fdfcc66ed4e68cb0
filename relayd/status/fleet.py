"""Gathers status from the store and the link report. It needs no daemon."""

import time

import msgspec

from relayd.daemon.record import Record, running_daemon
from relayd.links.peers import peer_labels
from relayd.node import Node
from relayd.seats.directory import Seats
from relayd.status import problems
from relayd.status.links import link_statuses
from relayd.status.model import DaemonStatus, NodeStatus, Status, TeamStatus
from relayd.status.seats import seat_statuses
from relayd.status.words import NodeWord, read_node_words
from relayd.teams.directory import Team, chosen_teams, projects
from relayd.text import one_line
from relayd.times import rfc3339
from relayd_sync.clock import events_beyond
from relayd_sync.events import author_of
from relayd_sync.report import Contact, Report, read_report


def status(node: Node, team_name: str | None = None) -> Status:
    daemon, report = running_daemon(node.home), read_report(node.home.link_report)
    with node.db.snapshot():
        rosters = [Seats(team) for team in chosen_teams(node, team_name)]
        links = link_statuses(node, report, running=daemon is not None)
        needs_daemon = any(len(seats.team.members) > 1 for seats in rosters)
        wrong = [
            *problems.daemon_problems(daemon, needed=needs_daemon),
            *problems.disk_problems(node.home),
            *problems.backup_problems(node.home),
            *problems.link_problems(links),
            *problems.fault_problems(report, peer_labels(node)),
            *(p for seats in rosters for p in problems.team_problems(seats, report, daemon)),
        ]
        words = read_node_words(node.home)
        teams = [_team(seats, report, words.get(seats.team.id, {}), daemon) for seats in rosters]
        wrong += [*problems.seat_problems(teams), *problems.config_problems(node.home)]
        return Status(node.name, node.me.hex(), _daemon(daemon), teams, links, wrong)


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
    return msgspec.structs.replace(full, teams=teams, links=links)


def _daemon(daemon: Record | None) -> DaemonStatus:
    if daemon is None:
        return DaemonStatus(running=False)
    return DaemonStatus(
        True, daemon.pid, daemon.version, daemon.options.listen, daemon.options.http
    )


def _team(
    seats: Seats, report: Report, words: dict[bytes, NodeWord], daemon: Record | None
) -> TeamStatus:
    team, node = seats.team, seats.team.node
    contacts = report.contacts.get(team.id, {})
    for contact in contacts.values():
        contact.reachable &= daemon is not None
        if contact.reachable:
            contact.last_seen = time.time()
    heights = node.clock(team.id).heights()
    return TeamStatus(
        name=team.name,
        id=team.id.hex(),
        clock={_stream_name(stream): seq for stream, seq in heights.items()},
        nodes=sorted(
            (_node(team, key, contacts, words.get(key), heights, daemon) for key in team.members),
            key=lambda each: each.name,
        ),
        seats=seat_statuses(seats, contacts),
        projects=[root for root, owner in projects(node).items() if owner == team.id],
    )


def _stream_name(stream: bytes) -> str:
    author = author_of(stream)
    return f"{author.hex()[:16]}.{stream.removeprefix(author).hex()}"


def _node(
    team: Team,
    key: bytes,
    contacts: dict[bytes, Contact],
    word: NodeWord | None,
    ours: dict[bytes, int],
    daemon: Record | None,
) -> NodeStatus:
    this_node, contact = key == team.node.me, contacts.get(key)
    neighbours = word.neighbours if word else []
    if this_node:
        contact = Contact(time.time(), True, version=_daemon(daemon).version, heights=ours)
        neighbours = [other for other, c in contacts.items() if c.reachable and not c.via]
    elif word and contact and contact.heights is None:  # it is, or last was, behind a hub
        version = one_line(word.version)
        contact = msgspec.structs.replace(contact, version=version, heights=word.heights)
    query = "SELECT sum(in_transit) FROM mail_counts WHERE team = ? AND node = ?"
    described = NodeStatus(
        name=team.node_name(key),
        key=key.hex(),
        this_node=this_node,
        role=team.roster[key].role,
        reachable=contact is not None and contact.reachable,
        last_seen=rfc3339(int(contact.last_seen * 1000)) if contact else None,
        via=team.node_name(contact.via) if contact and contact.via else None,
        version=contact.version if contact else None,
        in_transit=team.node.db.value(query, team.id, key) or 0,
        neighbours=sorted(team.node_name(each) for each in neighbours if each in team.members),
    )
    if contact and contact.heights is not None:
        described.lag = events_beyond(ours, contact.heights)
        described.ahead = events_beyond(contact.heights, ours)
    return described
