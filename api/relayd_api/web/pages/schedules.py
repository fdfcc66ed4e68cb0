"""This module lists this node's schedules, and removes them."""

from relayd.schedules import operations
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, TemplateContext, WebPage


async def show(call: PageRequest) -> TemplateContext:
    found = await call.store.read(lambda node: operations.list_schedules(node, call.caller()))
    return {"schedules": found}


async def remove(call: PageRequest) -> FormResult:
    schedule = call.path["schedule"]
    await call.store.write(lambda node: operations.remove(node, call.caller(), schedule))
    return FormResult("Removed. Mail that it has sent stays.")


PAGES: list[WebPage | FormAction] = [
    WebPage("/schedules", "schedules.html", show, nav="Schedules"),
    FormAction("/schedules/{schedule}/remove", remove),
]
