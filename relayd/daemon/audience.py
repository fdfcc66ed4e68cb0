"""This module sends a signal to some of a team's nodes, and finds those that are newly in reach."""

from collections.abc import Set

from relayd_sync.links.engine import Engine

Routes = dict[bytes, set[tuple[bytes, int]]]  # by team, each reachable node with its link
_SINGLE_SIGNAL_COST = 3  # signing it and relaying it, beside checking one that goes to all


def current_routes(engine: Engine) -> Routes:
    """A node that is reached by a new link may have missed what went down the old one."""
    return {
        team: {(node, route.link) for node, route in routes.items()}
        for team, routes in engine.core.routes.items()
    }


def send_to(engine: Engine, team: bytes, kind: str, payload: bytes, nodes: Set[bytes]) -> None:
    """Send one signal to each, or one to the whole team where that costs less."""
    if len(nodes) > max(1, len(engine.core.routes.get(team, ())) / _SINGLE_SIGNAL_COST):
        engine.signals.send(team, kind, payload)
    else:
        for node in nodes:
            engine.signals.send(team, kind, payload, node)
