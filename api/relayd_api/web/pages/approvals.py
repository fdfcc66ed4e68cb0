"""This module shows the requests and prompts that this machine's person may answer."""

from typing import Literal

import msgspec

from relayd.control.actions import Verdict
from relayd.control.approvals import GivenAnswer
from relayd.control.client import ControlService
from relayd_api.web.page_request import PERSON, PageRequest
from relayd_api.web.page_types import FormAction, FormResult, TemplateContext, WebPage
from relayd_api.web.pages.outcomes import request_address

_VERDICTS: dict[str, tuple[Verdict, str]] = {
    "approve": ("allow", "Approved"),
    "deny": ("deny", "Denied"),
    "answer": ("answer", "Answered"),
}


class ApprovalForm(msgspec.Struct):
    verdict: Literal["approve", "deny", "answer"]
    text: str = ""
    digest: str = ""


async def show(call: PageRequest) -> TemplateContext:
    return {}


async def answer(call: PageRequest) -> FormResult:
    form = call.form(ApprovalForm)
    verdict, done = _VERDICTS[form.verdict]
    given = GivenAnswer(call.path["id"], verdict, form.text * (verdict != "allow"), form.digest)
    held = await call.runtime.part(ControlService).approvals.answer(PERSON, given)
    what = f"{done}: {held.op} {held.seat}"
    acts = held.kind == "approval" and verdict == "allow"
    follow = request_address(held.team, held.node, held.id, f"{what}. Outcome") if acts else ""
    return FormResult(f"{what}.", follow=follow)


PAGES: list[WebPage | FormAction] = [
    WebPage("/approvals", "approvals.html", show, nav="Approvals"),
    FormAction("/approvals/{id}", answer),
]
