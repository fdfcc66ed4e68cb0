"""Requests that wait for this machine's person."""

from typing import Literal

import msgspec

from relayd.control.asking import Control
from relayd_api.web.table import Action, Context, Done, Page
from relayd_api.web.visit import PERSON, Visit


class Answer(msgspec.Struct):
    verdict: Literal["approve", "deny"]


async def show(visit: Visit) -> Context:
    return {}


async def answer(visit: Visit) -> Done:
    approved = visit.form(Answer).verdict == "approve"
    desk = visit.runtime.part(Control).desk
    held = await desk.answer(PERSON, visit.path["id"], approved=approved)
    return Done(f"{'Approved' if approved else 'Denied'}: {held.op} {held.target}.")


PAGES: list[Page | Action] = [
    Page("/approvals", "approvals.html", show, nav="Approvals"),
    Action("/approvals/{id}", answer),
]
