"""This module shows the audit log, newest first."""

from typing import Annotated
from urllib.parse import urlencode

import msgspec

from relayd.access.policy_file import OPERATIONS
from relayd.common.times import parse_duration
from relayd.control import audit
from relayd.control.audit_rows import audit_rows
from relayd.tasks.own_node import in_thread
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, TemplateContext, WebPage

_PAGE_SIZE = 50


class AuditForm(msgspec.Struct, omit_defaults=True):
    op: str = ""
    team: str = ""
    sender: str = msgspec.field(name="from", default="")
    target: str = ""
    decision: str = ""
    since: str = ""
    entries: bool = False
    before: Annotated[int, msgspec.Meta(ge=0, le=2**62)] = 0

    def page(self, before: int) -> str:
        fields = msgspec.to_builtins(msgspec.structs.replace(self, before=before))
        return f"/audit?{urlencode(fields)}"


async def show(call: PageRequest) -> TemplateContext:
    wanted = call.query(AuditForm)
    fields = msgspec.structs.asdict(wanted)
    since_s = parse_duration(since) if (since := fields.pop("since")) else None
    chosen = audit.AuditFilter(**fields, since_s=since_s, limit=_PAGE_SIZE)
    rows, before = await in_thread(call.runtime.home, lambda node: audit_rows(node, chosen))
    return {
        "wanted": wanted,
        "rows": rows,
        "older": wanted.page(before) if before else "",
        "operations": OPERATIONS,
        "verdicts": audit.DECISIONS,
    }


PAGES: list[WebPage | FormAction] = [WebPage("/audit", "audit.html", show, nav="Audit")]
