"""This module decides which files a node takes for others, and whom it asks. It does no I/O."""

from collections.abc import Collection

from relayd_sync.files.catalog import NamedFile
from relayd_sync.replication.core import Replicator


def is_between(
    core: Replicator, file: NamedFile, link: int, peer: bytes, neighbours: Collection[bytes]
) -> bool:
    """Whether a node that needs the file may have to get it from that peer through this one."""
    needing = {node for node in file.needed_by - {peer, core.me} if core.shares(node, file.team)}
    if needing & core.wants(link, file.team):
        return True
    # The way to an absent node is unknown, so every node that is not a dead end keeps a copy.
    absent = needing - core.routes.get(file.team, {}).keys()
    return bool(absent) and leads_on(core, file.team, peer, neighbours)


def leads_on(core: Replicator, team: bytes, peer: bytes, neighbours: Collection[bytes]) -> bool:
    """Whether this node has a link, up or not, to a member other than that peer."""
    return any(node != peer and core.shares(node, team) for node in neighbours)


def links_to_sources(core: Replicator, file: NamedFile) -> set[int]:
    """The links that lead to a holder which is not itself a neighbour."""
    routes = core.routes.get(file.team, {})
    return {routes[node].link for node in file.sources if node in routes and routes[node].hops > 1}


def is_taken_from_broker(
    core: Replicator, file: NamedFile, neighbours: Collection[bytes], askers: Collection[bytes]
) -> bool:
    """A node takes a file for others only if it has a neighbour that is not on the broker."""
    if core.me in file.needed_by:
        return True
    team, routes = file.team, core.routes.get(file.team, {})
    behind = {x for x in neighbours if core.shares(x, team) and not core.is_on_broker(team, x)}
    needing = (node for node in file.needed_by if not core.is_on_broker(team, node))
    return bool(behind) and (
        not behind.isdisjoint(askers)
        or any(node not in routes or not routes[node].by_broker for node in needing)
    )
