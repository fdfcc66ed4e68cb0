"""One seat: its state and screen, with poke and stop under its machine's policy."""

import msgspec

from relayd.control.actions import MAX_POKE, AnyAction, Order, Peek, Poke, Result, Stop
from relayd.control.asking import Control
from relayd.node import Node
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.status.fleet import status
from relayd_api.web.table import Action, Context, Done, Page
from relayd_api.web.visit import Visit
from relayd_auth.errors import Refused


class Asked(msgspec.Struct):
    """It names the agent that the page showed, so that no successor is acted on."""

    node: str
    generation: int
    text: str = ""
    force: bool = False


async def show(visit: Visit) -> Context:
    def look(node: Node) -> Context:
        with node.db.snapshot():
            seats = Seats(visit.team(node))
            found = seats.find(visit.path["seat"])
            (team,) = status(node, seats.team.id.hex()).teams
        address = seats.address(found.name, found.node)
        return {"team": team, "seat": next(each for each in team.seats if each.name == address)}

    return await visit.store.read(look) | {"max_poke": MAX_POKE}


async def _ask(visit: Visit, action: AnyAction) -> Result:
    asked, seat = visit.form(Asked), visit.path["seat"]

    def who(node: Node) -> Actor:
        actor = visit.actor(node)
        if actor.seats.find(seat).node != actor.team.find_node(asked.node):
            raise Refused(f"The seat {seat} has left {asked.node}.", "Reload the page.")
        return actor

    order = Order(seat, action, generation=asked.generation)
    return await visit.runtime.part(Control).ask(who, order, visit.remark)


async def peek(visit: Visit) -> Done:
    return Done(data=(await _ask(visit, Peek())).text)


async def poke(visit: Visit) -> Done:
    return Done(str(await _ask(visit, Poke(text=visit.form(Asked).text))))


async def stop(visit: Visit) -> Done:
    return Done(str(await _ask(visit, Stop(force=visit.form(Asked).force))))


_SEAT = "/seats/{team}/{seat}"
PAGES: list[Page | Action] = [
    Page(_SEAT, "seat.html", show, nav="Fleet"),
    *(Action(f"{_SEAT}/{action.__name__}", action) for action in (peek, poke, stop)),
]
