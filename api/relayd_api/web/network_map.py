"""This module lays out the nodes and links as a tree of shortest paths from this node."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from relayd.status.model import LinkStatus, NodeStatus, Status, TeamStatus

CARD_WIDTH, CARD_HEIGHT = 196, 68
_COLUMN, _ROW, _INDENT, _MARGIN = CARD_WIDTH + 48, CARD_HEIGHT + 12, 26, 6
_BULGE = 34  # of a link between two nodes of one column
_ONE_SIDED_ROWS = 3
_WORST_LAST = ("away", "up", "refused")

NodePair = frozenset[str]
Point = tuple[float, float]


class MapBroker(NamedTuple):
    """A team's broker is drawn among the nodes, with a line to each that uses it."""

    key: str
    team: str
    reachable: bool
    name: str = "the broker"


class NetworkGraph(NamedTuple):
    root: str
    nodes: dict[str, NodeStatus | MapBroker]  # by key
    links: dict[NodePair, str]

    @property
    def machines(self) -> list[NodeStatus]:
        return [each for each in self.nodes.values() if isinstance(each, NodeStatus)]


class NodeCard(NamedTuple):
    node: NodeStatus | MapBroker
    x: float
    y: float


class LinkLine(NamedTuple):
    path: str
    state: str
    ends: list[str]


class MapLayout(NamedTuple):
    width: float
    height: float
    cards: list[NodeCard]
    lines: list[LinkLine]


def _merged(one: NodeStatus, other: NodeStatus) -> NodeStatus:
    """One node, as two of its teams know it."""
    fresher = max(one, other, key=lambda each: (each.reachable, each.last_seen or ""))
    lags = [each.lag for each in (one, other) if each.lag is not None]
    return msgspec.structs.replace(
        fresher,
        version=fresher.version or one.version or other.version,
        lag=sum(lags) if lags else None,
        in_transit=one.in_transit + other.in_transit,
    )


def _broker_line(node: NodeStatus) -> str:
    if not node.reachable or node.broker in ("connecting", "down"):
        return "away"
    return "refused" if node.broker == "refused" else "up"


def links_in_use(status: Status) -> list[LinkStatus]:
    """This node's links, without those that another node has stopped dialling for good."""
    own = [node for team in status.teams for node in team.nodes if node.this_node]
    set_up = {name for node in own for name in node.links or ()}
    return [x for x in status.links if x.direction == "out" or x.state == "up" or x.peer in set_up]


def graph_of(teams: list[TeamStatus], own: list[LinkStatus], root: str) -> NetworkGraph:
    graph = NetworkGraph(root, {}, {})

    def link(one: str, other: str | None, state: str) -> None:
        if other and other != one:
            pair = frozenset((one, other))
            graph.links[pair] = max(graph.links.get(pair, state), state, key=_WORST_LAST.index)

    for team in teams:
        keys = {node.name: node.key for node in team.nodes}
        reachable = {node.name for node in team.nodes if node.reachable}
        joined = [{node.name, name} for node in team.nodes for name in node.neighbours]
        for node in team.nodes:
            known = graph.nodes.get(node.key)
            graph.nodes[node.key] = _merged(known, node) if isinstance(known, NodeStatus) else node
            # The last report of a node that is away may name a link that has since been removed.
            for name in node.neighbours if node.links is None else node.links:
                if keys.get(name) != root:  # of its own links, this node knows best
                    is_up = {name, node.name} <= reachable and {name, node.name} in joined
                    link(node.key, keys.get(name), "up" if is_up else "away")
        if users := {node.key: _broker_line(node) for node in team.nodes if node.broker}:
            broker = MapBroker(f"broker-{team.id}", team.name, "up" in users.values())
            graph.nodes[broker.key] = broker
            for key, state in users.items():
                link(key, broker.key, state)
        for each in own:
            link(root, keys.get(each.peer), each.state if each.state in _WORST_LAST else "away")
    for pair in [pair for pair in graph.links if not pair <= graph.nodes.keys()]:
        del graph.links[pair]
    return graph


def _tree(graph: NetworkGraph) -> dict[str, list[str]]:
    """Each node's children. One that no known link leads to is placed under the root."""
    children: dict[str, list[str]] = {graph.root: []}
    by_name = sorted(graph.nodes, key=lambda key: graph.nodes[key].name)

    def grow(queue: list[str]) -> None:
        for parent in queue:
            for key in by_name:
                if key not in children and frozenset((parent, key)) in graph.links:
                    children[parent].append(key)
                    children[key] = []
                    queue.append(key)

    grow([graph.root])
    for key in by_name:
        if key not in children:
            children[graph.root].append(key)
            children[key] = []
            grow([key])
    return children


def _layout(graph: NetworkGraph, at: dict[str, Point], indented: dict[str, list[str]]) -> MapLayout:
    left, top = (min(point[axis] for point in at.values()) - _MARGIN for axis in (0, 1))
    left -= _BULGE * (left < -_MARGIN)  # room for links on the left side
    at = {key: (x - left, y - top) for key, (x, y) in at.items()}
    lines, right = [], max(x for x, _ in at.values()) + CARD_WIDTH
    for pair, state in graph.links.items():
        first, second = sorted(pair, key=at.__getitem__)
        (x1, y1), (x2, y2) = ((at[key][0], at[key][1] + CARD_HEIGHT / 2) for key in (first, second))
        if second in indented.get(first, ()):
            path = f"M{x1 + _INDENT / 2} {y1}V{y2 - 8}q0 8 8 8H{x2}"
        elif x1 == x2 < at[graph.root][0]:
            path = f"M{x1} {y1}C{x1 - _BULGE} {y1} {x1 - _BULGE} {y2} {x2} {y2}"
        elif indented or x1 == x2:
            x1, x2 = x1 + CARD_WIDTH, x2 + CARD_WIDTH
            path = f"M{x1} {y1}C{x2 + _BULGE} {y1} {x2 + _BULGE} {y2} {x2} {y2}"
            right = max(right, x2 + _BULGE)
        else:
            x1 += CARD_WIDTH
            path = f"M{x1} {y1}C{(x1 + x2) / 2} {y1} {(x1 + x2) / 2} {y2} {x2} {y2}"
        lines.append(LinkLine(path, state, [graph.nodes[key].name for key in (first, second)]))
    lines.sort(key=lambda line: (_WORST_LAST.index(line.state), line.ends))
    bottom = max(y for _, y in at.values()) + CARD_HEIGHT
    cards = [NodeCard(graph.nodes[key], *point) for key, point in at.items()]
    return MapLayout(right + _MARGIN, bottom + _MARGIN, cards, lines)


def wide(graph: NetworkGraph) -> MapLayout:
    """A column for each hop, on both sides of this node if one side would be tall."""
    children, at = _tree(graph), {graph.root: (0.0, 0.0)}

    def rows(*keys: str) -> int:
        return sum(rows(*children[key]) or 1 for key in keys)

    def place(keys: list[str], column: int, middle: float) -> None:
        top = middle - rows(*keys) / 2
        for key in keys:
            centre = top + rows(key) / 2
            at[key] = (column * _COLUMN, centre * _ROW)
            place(children[key], column + (1 if column > 0 else -1), centre)
            top += rows(key)

    left: list[str] = []
    right = list(children[graph.root])
    while rows(*right) > _ONE_SIDED_ROWS and rows(*left, right[0]) < rows(*right):
        left.append(right.pop(0))
    place(left, -1, 0)
    place(right, 1, 0)
    return _layout(graph, at, {})


def narrow(graph: NetworkGraph) -> MapLayout:
    """For a phone: one node a row, indented by its hops."""
    children = _tree(graph)

    def walk(key: str, depth: int) -> Iterator[tuple[str, int]]:
        yield key, depth
        for child in children[key]:
            yield from walk(child, depth + 1)

    order = enumerate(walk(graph.root, 0))
    at: dict[str, Point] = {key: (depth * _INDENT, row * _ROW) for row, (key, depth) in order}
    return _layout(graph, at, children)
