"""This module finds each node whose absence would cut the rest of its team apart."""

import shlex
from collections.abc import Iterator, Mapping, Set

from relayd.common import config
from relayd.common.home import Home
from relayd.common.names import fold
from relayd.common.text import join_words
from relayd.status.model import Problem, TeamStatus
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd.teams.node_reports import NodeReport
from relayd_auth.errors import BadInput
from relayd_sync.links.report import EngineReport
from relayd_sync.transport.dials import saved_dials

Adjacency = Mapping[bytes, Set[bytes]]
BROKER = b"broker"  # It stands among the members' keys for the broker that joins them.


class LinkSettings(config.ConfigSection, frozen=True):
    hubs: tuple[str, ...] = ()  # the nodes that others are meant to depend on


def link_settings(home: Home) -> LinkSettings:
    return config.section(home, "links", LinkSettings)


def dialled_peers(node: Node, report: EngineReport) -> set[bytes]:
    """A link that is away will come back, and one that is refused will not."""
    refused = {link.peer for link in report.links if link.dialled and link.state == "refused"}
    return {dial.peer for dial in saved_dials(node)} - refused


def team_links(team: Team, report: EngineReport, words: dict[bytes, NodeReport]) -> Adjacency:
    """Return each member's links as they are set up, whether or not they are up now."""
    me = team.node.me
    dials = {key: set(word.dials) for key, word in words.items() if word.dials is not None}
    dials[me] = dialled_peers(team.node, report)
    pairs = [(key, peer) for key, peers in dials.items() for peer in peers]
    # Release 0.1, and a node that only syncs, do not say whom they dial.
    seen = [(key, peer) for key, word in words.items() for peer in word.neighbours]
    seen += [(me, link.peer) for link in report.links if not link.dialled]
    pairs += [pair for pair in seen if not dials.keys() >= set(pair)]
    pairs += [(key, BROKER) for key, word in words.items() if word.broker and key != me]
    pairs += [(me, BROKER)] if team.id in report.brokers else []
    links: dict[bytes, set[bytes]] = {key: set() for key in (*team.members, BROKER)}
    for one, other in pairs:
        if one in links and other in links:
            links[one].add(other)
            links[other].add(one)
    return links


def parts_without(links: Adjacency, absent: bytes) -> list[set[bytes]]:
    """Return the groups that only this node joins, or nothing if the others need not pass it."""
    if len(links[absent]) < 2:
        return []
    parts: list[set[bytes]] = []
    for start in links[absent] - {absent}:
        if not any(start in part for part in parts):
            part, edge = {start}, {start}
            while edge := {peer for key in edge for peer in links[key]} - part - {absent}:
                part |= edge
            parts.append(part)
    parts = [nodes for part in parts if (nodes := part - {BROKER})]
    return parts if len(parts) > 1 else []


def single_point_advice(here: Node, teams: list[TeamStatus]) -> Iterator[Problem]:
    logins = {dial.peer.hex(): dial.destination for dial in saved_dials(here) if dial.destination}
    try:
        hubs = set(map(fold, link_settings(here.home).hubs))
    except BadInput:  # `doctor` reports it.
        hubs = set()
    for team in teams:
        has_broker = any(node.by_broker or node.broker for node in team.nodes)
        or_broker = ", or set the team's broker on both" if has_broker else ""
        servers = {node.name: logins[node.key] for node in team.nodes if node.key in logins}
        for node in team.nodes:
            if node.separates and node.name not in hubs:
                first, *rest = node.separates
                others = " and from ".join(map(join_words, rest))
                apart = f"{join_words(first)} {'are' if first[1:] else 'is'} cut off from {others}"
                yield Problem(
                    f"While {node.name} is away, {apart}: mail between them waits for it.",
                    f"Link them: {_how_to_link(first[0], rest[0][0], servers)}{or_broker}. "
                    f"If {node.name} is always on, "
                    f'name it in config.toml: [links] hubs = ["{node.name}"]',
                    team.name,
                )


def _how_to_link(one: str, other: str, servers: dict[str, str]) -> str:
    """Servers seldom have logins to each other, and need none if this node has one to each."""
    if one in servers and other in servers:
        return f"run `relayd peer add {shlex.quote(servers[other])} --link-servers` here"
    return f"on {one}, run `relayd peer add HOST` with the address of {other}"
