"""This module serves the broker that this node uses for a team."""

from starlette.responses import Response

from relayd.broker import operations
from relayd.broker.model import BrokerRequest, BrokerStatus
from relayd_api.calls import ApiCall, json_response, route


async def get_broker(call: ApiCall) -> Response:
    return json_response(await call.store.read(lambda n: operations.show_broker(n, call.caller(n))))


async def set_broker(call: ApiCall) -> Response:
    await call.store.read(lambda node: operations.team_to_set(node, call.caller(node)))
    setting = await operations.checked_setting(call.body(BrokerRequest))
    await call.store.write(lambda node: operations.set_broker(node, call.caller(node), setting))
    await _apply(call)
    return await get_broker(call)


async def remove_broker(call: ApiCall) -> Response:
    await call.store.write(lambda node: operations.remove_broker(node, call.caller(node)))
    await _apply(call)
    return Response(status_code=204)


async def _apply(call: ApiCall) -> None:
    await call.runtime.brokers.refresh()
    await call.runtime.engine.reporter.publish()


_PATH = "/teams/{team}/broker"
ROUTES = [
    route("GET", _PATH, get_broker, "The team's broker and its state", answer=BrokerStatus),
    route(
        "PUT",
        _PATH,
        set_broker,
        "Use a NATS broker on this node; the login holds the text of each file",
        body=BrokerRequest,
        answer=BrokerStatus,
    ),
    route("DELETE", _PATH, remove_broker, "Stop using the team's broker", statuses=(204,)),
]
