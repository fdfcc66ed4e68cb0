"""The route table. A family of routes is a module with `ROUTES`, listed here."""

from relayd_api.routes import (
    control,
    events,
    inbox,
    messages,
    metrics,
    node,
    rooms,
    search,
    seats,
    tasks,
    teams,
)

ROUTES = [
    *node.ROUTES,
    *metrics.ROUTES,
    *teams.ROUTES,
    *seats.ROUTES,
    *messages.ROUTES,
    *search.ROUTES,
    *inbox.ROUTES,
    *events.ROUTES,
    *rooms.ROUTES,
    *control.ROUTES,
    *tasks.ROUTES,
]
