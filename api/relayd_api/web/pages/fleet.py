"""This module shows the fleet: what needs a person, the night's report, the map and the seats."""

from functools import partial
from itertools import groupby
from typing import Annotated, get_args, get_type_hints
from urllib.parse import urlencode

import msgspec

from relayd.common.names import fold
from relayd.status.attention_feed import AttentionFeed
from relayd.status.fleet import status as gather_status
from relayd.status.model import SeatStatus, TeamStatus
from relayd.status.report import DEFAULT_SINCE
from relayd_api.web import network_map as fleet_map
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, TemplateContext, WebPage
from relayd_api.web.pages.report import read_report

_STATES = get_args(get_type_hints(SeatStatus)["state"])
SEATS_PER_PAGE = 200
_REPORTED = 3  # in each section


class FleetFilter(msgspec.Struct):
    q: str = ""
    team: str = ""
    node: str = ""
    state: str = ""
    unread: bool = False
    unused: bool = False  # also the seats that status folds away
    skip: Annotated[int, msgspec.Meta(ge=0)] = 0

    def matches(self, team: TeamStatus, seat: SeatStatus) -> bool:
        said = (team.name, seat.name, seat.node, seat.harness, seat.presence, seat.route)
        text = fold(" ".join([*filter(None, said), *(f"@{tag}" for tag in seat.tags)]))
        return (
            all(word in text for word in fold(self.q).split())
            and fold(self.node) in ("", seat.node)
            and self.state
            in ("", seat.state, seat.last_state if seat.last_state == "broken" else "")
            and (seat.unread > 0 or not self.unread)
        )


def _address(wanted: FleetFilter, **changes: object) -> str:
    fields = msgspec.structs.asdict(wanted) | changes
    return f"/?{urlencode({name: value for name, value in fields.items() if value})}#seats"


async def show(call: PageRequest) -> TemplateContext:
    wanted, status = call.query(FleetFilter), await call.site.status()
    if wanted.unused:
        status = await call.store.read(partial(gather_status, all_seats=True))
    teams = [team for team in status.teams if fold(wanted.team) in ("", team.name)]
    # Teams in which an agent runs come first.
    groups = [(team, [s for s in team.seats if wanted.matches(team, s)]) for team in teams]
    groups.sort(key=lambda group: not any(seat.generation for seat in group[0].seats))
    rows = [(team, seat) for team, seats in groups for seat in seats]
    end = wanted.skip + SEATS_PER_PAGE
    links = fleet_map.links_in_use(status)
    graph = fleet_map.graph_of(teams, links, status.key)
    has_map = status.key in graph.nodes
    return {
        "items": await call.runtime.part(AttentionFeed).current(),
        "report": await read_report(call, DEFAULT_SINCE, _REPORTED),
        "since": DEFAULT_SINCE,
        "links": links,
        "wanted": wanted,
        "states": _STATES,
        "groups": [
            (team, [seat for _, seat in shown])
            for team, shown in groupby(rows[wanted.skip : end], key=lambda row: row[0])
        ],
        "more": max(len(rows) - end, 0),
        "next_page": _address(wanted, skip=end),
        "folded": sum(team.folded_seats for team in teams),
        "unfolded_page": _address(wanted, unused=True, skip=0),
        "seatless": [team.name for team in teams if not (team.seats or team.folded_seats)],
        "node_names": sorted({node.name for team in status.teams for node in team.nodes}),
        "nodes": graph.machines,
        "maps": {f.__name__: f(graph) for f in (fleet_map.wide, fleet_map.narrow) if has_map},
        "card": {"width": fleet_map.CARD_WIDTH, "height": fleet_map.CARD_HEIGHT},
    }


PAGES: list[WebPage | FormAction] = [WebPage("/", "fleet.html", show, nav="Fleet")]
