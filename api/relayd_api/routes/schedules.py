"""This module serves this node's schedules."""

import msgspec
from starlette.responses import Response

from relayd.schedules import operations
from relayd.schedules.operations import Schedule
from relayd.schedules.requests import NewSchedule
from relayd_api.calls import ApiCall, json_response, route


class NewScheduleBody(NewSchedule, kw_only=True):
    sender: str | None = msgspec.field(name="from", default=None)


class SchedulesQuery(msgspec.Struct):
    seat: str | None = None  # only this seat's


async def add_schedule(call: ApiCall) -> Response:
    new = call.body(NewScheduleBody)
    added = await call.store.write(lambda n: operations.add(n, call.caller(n, new.sender), new))
    return json_response(added, 201)


async def list_schedules(call: ApiCall) -> Response:
    seat = call.query(SchedulesQuery).seat
    return json_response(
        await call.store.read(lambda n: operations.list_schedules(n, call.caller(n, seat)))
    )


async def remove_schedule(call: ApiCall) -> Response:
    seat, schedule = call.query(SchedulesQuery).seat, call.path["id"]
    await call.store.write(lambda n: operations.remove(n, call.caller(n, seat), schedule))
    return Response(status_code=204)


ROUTES = [
    route(
        "POST",
        "/teams/{team}/schedules",
        add_schedule,
        "Send a message later, once or by a cron expression",
        body=NewScheduleBody,
        answer=Schedule,
        statuses=(201,),
        keys=True,
    ),
    route(
        "GET",
        "/teams/{team}/schedules",
        list_schedules,
        "List this node's schedules; an agent or a key sees its own",
        query=SchedulesQuery,
        answer=list[Schedule],
        keys=True,
    ),
    route(
        "DELETE",
        "/teams/{team}/schedules/{id}",
        remove_schedule,
        "Remove a schedule",
        query=SchedulesQuery,
        statuses=(204,),
        keys=True,
    ),
]
