"""The audit log, newest first."""

from typing import Annotated
from urllib.parse import urlencode

import msgspec

from relayd.control import audit
from relayd.control.actions import OPERATIONS
from relayd.times import parse_duration
from relayd_api.web.table import Action, Context, Page
from relayd_api.web.visit import Visit

_PAGE = 50


class Wanted(msgspec.Struct, omit_defaults=True):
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


async def show(visit: Visit) -> Context:
    wanted = visit.query(Wanted)
    fields = msgspec.structs.asdict(wanted)
    since_s = parse_duration(since) if (since := fields.pop("since")) else None
    chosen = audit.Filter(**fields, since_s=since_s, limit=_PAGE + 1)
    found = (await visit.store.read(lambda node: audit.find(node, chosen)))[::-1]
    return {
        "wanted": wanted,
        "entries": found[:_PAGE],
        "older": wanted.page(found[_PAGE - 1].number) if found[_PAGE:] else "",
        "operations": OPERATIONS,
        "verdicts": audit.VERDICTS,
    }


PAGES: list[Page | Action] = [Page("/audit", "audit.html", show, nav="Audit")]
