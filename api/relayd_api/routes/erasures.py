"""This route erases a text, and says which nodes have confirmed."""

import msgspec
from starlette.responses import Response

from relayd.scrubbing import operations
from relayd.scrubbing.report import ErasureReport
from relayd.search.background import run_on_own_connection
from relayd_api.calls import ApiCall, json_response, route


class NewErasure(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    sender: str | None = msgspec.field(name="from", default=None)


async def erase(call: ApiCall) -> Response:
    new = call.body(NewErasure)
    return json_response(
        await run_on_own_connection(
            call.runtime, lambda node: operations.erase(node, call.caller(node, new.sender), new.id)
        )
    )


ROUTES = [
    route(
        "POST",
        "/teams/{team}/erasures",
        erase,
        "Erase one's own message, post, task note or handover; again, see who has confirmed",
        body=NewErasure,
        answer=ErasureReport,
        keys=True,
    ),
]
