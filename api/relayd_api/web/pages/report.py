"""This module shows what has happened in the fleet."""

import msgspec

from relayd.search.background import run_on_own_connection
from relayd.status.report import DEFAULT_SINCE, FleetReport, ReportRequest, report
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, TemplateContext, WebPage

_SHOWN = 5


class ReportForm(msgspec.Struct):
    since: str = DEFAULT_SINCE
    all: bool = False


async def read_report(call: PageRequest, since: str, limit: int) -> FleetReport:
    request = ReportRequest(since=since, limit=limit)
    return await run_on_own_connection(
        call.runtime, lambda node: report(node, call.caller(), request)
    )


async def show(call: PageRequest) -> TemplateContext:
    asked = call.query(ReportForm)
    found = await read_report(call, asked.since, 0 if asked.all else _SHOWN)
    return {"asked": asked, "report": found}


PAGES: list[WebPage | FormAction] = [WebPage("/report", "report.html", show, nav="Report")]
