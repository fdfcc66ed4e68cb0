"""The fleet: what needs a person, the map, and every seat."""

from typing import get_args, get_type_hints

import msgspec

from relayd.names import fold
from relayd.status.model import SeatStatus, TeamStatus
from relayd_api.web import map as fleet_map
from relayd_api.web.table import Action, Context, Page
from relayd_api.web.visit import Visit

_STATES = get_args(get_type_hints(SeatStatus)["state"])


class Wanted(msgspec.Struct):
    q: str = ""
    team: str = ""
    node: str = ""
    state: str = ""
    unread: bool = False

    def takes(self, team: TeamStatus, seat: SeatStatus) -> bool:
        said = (team.name, seat.name, seat.node, seat.harness, seat.presence, seat.route)
        text = fold(" ".join([*filter(None, said), *(f"@{tag}" for tag in seat.tags)]))
        return (
            all(word in text for word in fold(self.q).split())
            and fold(self.node) in ("", seat.node)
            and self.state in ("", seat.state)
            and (seat.unread > 0 or not self.unread)
        )


async def show(visit: Visit) -> Context:
    wanted, status = visit.query(Wanted), await visit.site.status()
    teams = [team for team in status.teams if fold(wanted.team) in ("", team.name)]
    # Teams in which an agent runs come first.
    groups = [(team, [s for s in team.seats if wanted.takes(team, s)]) for team in teams]
    groups.sort(key=lambda group: not any(seat.generation for seat in group[0].seats))
    graph = fleet_map.graph_of(teams, status.links, status.key)
    has_map = status.key in graph.nodes
    return {
        "wanted": wanted,
        "states": _STATES,
        "groups": [(team, seats) for team, seats in groups if seats],
        "seatless": [team.name for team in teams if not team.seats],
        "node_names": sorted({node.name for team in status.teams for node in team.nodes}),
        "nodes": list(graph.nodes.values()),
        "maps": {f.__name__: f(graph) for f in (fleet_map.wide, fleet_map.narrow) if has_map},
        "card": {"width": fleet_map.CARD_WIDTH, "height": fleet_map.CARD_HEIGHT},
    }


PAGES: list[Page | Action] = [Page("/", "fleet.html", show, nav="Fleet")]
