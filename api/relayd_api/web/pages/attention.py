"""This module shows the items that wait for a person, all or one, and settles them."""

import msgspec

from relayd.mail.sending import Accepted
from relayd.rooms.replying import ReplyDraft, reply
from relayd.status.attention import dismiss, list_attention, nodes_away, pick_item
from relayd.status.attention_feed import AttentionFeed
from relayd.store.node import Node
from relayd.teams.directory import find_team
from relayd.wake import budget
from relayd_api.web.page_request import PERSON, PageRequest
from relayd_api.web.page_types import FormAction, FormResult, TemplateContext, WebPage
from relayd_api.web.pages.outcomes import sent_result
from relayd_auth.errors import BadInput


class ItemReplyForm(msgspec.Struct):
    """The form names the message, so that a reply is still sent if the item has just gone."""

    team: str
    message: str
    body: str = ""
    key: str | None = None


async def show(call: PageRequest) -> TemplateContext:
    items = await call.runtime.part(AttentionFeed).current()
    start = call.path.get("id", "").lower()
    return {
        "items": [item for item in items if item.id.startswith(start)],
        "is_one": bool(start),
        "away": await call.store.read(nodes_away),
    }


async def hide(call: PageRequest) -> FormResult:
    await call.store.write(lambda node: dismiss(node, PERSON, call.path["id"]))
    return FormResult("Dismissed.")


async def answer(call: PageRequest) -> FormResult:
    form = call.form(ItemReplyForm)

    def write(node: Node) -> Accepted:
        draft = ReplyDraft(body=form.body, key=form.key)
        sent = reply(node, call.caller(form.team), form.message, draft)
        # Mail to this person on another machine cannot be marked read from here.
        if any(item.id == call.path["id"] for item in list_attention(node, form.team)):
            dismiss(node, PERSON, call.path["id"])
        return sent

    return await sent_result(call, await call.store.write(write), "Sent.")


async def resume_waking(call: PageRequest) -> FormResult:
    def write(node: Node) -> None:
        item = pick_item(list_attention(node), call.path["id"])
        if item.kind != "paused" or item.node != node.name or not item.team:
            raise BadInput("That is not a pause on this machine.", item.next_step)
        budget.resume(node, find_team(node, item.team).id, item.seat)

    await call.store.write(write)
    return FormResult("Waking is resumed.")


PAGES: list[WebPage | FormAction] = [
    WebPage("/attention", "attention.html", show, nav="Fleet"),
    WebPage("/attention/{id}", "attention.html", show, nav="Fleet"),
    FormAction("/attention/{id}/dismiss", hide),
    FormAction("/attention/{id}/reply", answer),
    FormAction("/attention/{id}/wake", resume_waking),
]
