"""This module serves the report of what has happened in the fleet."""

from starlette.responses import Response

from relayd.search.background import run_on_own_connection
from relayd.status.report import FleetReport, ReportRequest, report
from relayd_api.calls import ApiCall, json_response, route


async def get_report(call: ApiCall) -> Response:
    asked = call.query(ReportRequest)
    return json_response(
        await run_on_own_connection(
            call.runtime, lambda node: report(node, call.caller(node, team=asked.team), asked)
        )
    )


ROUTES = [
    route(
        "GET",
        "/report",
        get_report,
        "What has happened since some time: in all teams, or in a granted key's own",
        query=ReportRequest,
        answer=FleetReport,
        keys=True,
    )
]
