"""The fleet's nodes and links, laid out as a tree of shortest paths from this node."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from relayd.status.model import LinkStatus, NodeStatus, TeamStatus

CARD_WIDTH, CARD_HEIGHT = 196, 68
_COLUMN, _ROW, _INDENT, _MARGIN = CARD_WIDTH + 48, CARD_HEIGHT + 12, 26, 6
_BULGE = 34  # of a link between two nodes of one column
_ONE_SIDED_ROWS = 3
_WORST_LAST = ("away", "up", "refused")

Pair = frozenset[str]
Point = tuple[float, float]


class Graph(NamedTuple):
    root: str
    nodes: dict[str, NodeStatus]  # by key
    links: dict[Pair, str]


class Card(NamedTuple):
    node: NodeStatus
    x: float
    y: float


class Line(NamedTuple):
    path: str
    state: str
    ends: list[str]


class Drawing(NamedTuple):
    width: float
    height: float
    cards: list[Card]
    lines: list[Line]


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


def graph_of(teams: list[TeamStatus], own: list[LinkStatus], root: str) -> Graph:
    graph = Graph(root, {}, {})

    def link(one: str, other: str | None, state: str) -> None:
        if other and other != one:
            pair = frozenset((one, other))
            graph.links[pair] = max(graph.links.get(pair, state), state, key=_WORST_LAST.index)

    for team in teams:
        keys = {node.name: node.key for node in team.nodes}
        reachable = {node.name for node in team.nodes if node.reachable}
        for node in team.nodes:
            known = graph.nodes.get(node.key)
            graph.nodes[node.key] = _merged(known, node) if known else node
            for name in node.neighbours:
                if keys.get(name) != root:  # of its own links, this node knows best
                    is_up = {name, node.name} <= reachable
                    link(node.key, keys.get(name), "up" if is_up else "away")
        for each in own:
            link(root, keys.get(each.peer), each.state if each.state in _WORST_LAST else "away")
    for pair in [pair for pair in graph.links if not pair <= graph.nodes.keys()]:
        del graph.links[pair]
    return graph


def _tree(graph: Graph) -> dict[str, list[str]]:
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


def _drawing(graph: Graph, at: dict[str, Point], indented: dict[str, list[str]]) -> Drawing:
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
        lines.append(Line(path, state, [graph.nodes[key].name for key in (first, second)]))
    lines.sort(key=lambda line: (_WORST_LAST.index(line.state), line.ends))
    bottom = max(y for _, y in at.values()) + CARD_HEIGHT
    cards = [Card(graph.nodes[key], *point) for key, point in at.items()]
    return Drawing(right + _MARGIN, bottom + _MARGIN, cards, lines)


def wide(graph: Graph) -> Drawing:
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
    return _drawing(graph, at, {})


def narrow(graph: Graph) -> Drawing:
    """For a phone: one node a row, indented by its hops."""
    children = _tree(graph)

    def walk(key: str, depth: int) -> Iterator[tuple[str, int]]:
        yield key, depth
        for child in children[key]:
            yield from walk(child, depth + 1)

    order = enumerate(walk(graph.root, 0))
    at: dict[str, Point] = {key: (depth * _INDENT, row * _ROW) for row, (key, depth) in order}
    return _drawing(graph, at, children)
