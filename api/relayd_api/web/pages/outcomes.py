"""This module tells a page how something stands that was unfinished when its form was answered."""

from urllib.parse import urlencode

from relayd.control.client import ControlService
from relayd.mail.sending import Accepted
from relayd.mail.transit import undelivered
from relayd.store.node import Node
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, WebPage
from relayd_api.web.render import url
from relayd_auth.errors import TimedOut, Unreachable


async def sent_result(call: PageRequest, sent: Accepted, say: str = "") -> FormResult:
    """Give the warnings about a message, and follow it if it has yet to arrive."""
    waits = sent.warnings and await call.store.read(lambda node: undelivered(node, sent.id))
    follow = url("outcomes", "mail", sent.id) if waits else ""
    return FormResult(" ".join([say, *sent.warnings]).strip(), follow=follow)


async def mail(call: PageRequest) -> FormResult:
    reasons = await call.store.read(lambda node: undelivered(node, call.path["id"]))
    if not reasons:
        return FormResult("Delivered.")
    return FormResult(" ".join(reasons), follow=call.request.url.path)


def request_address(team: str, node: str, request: str, what: str) -> str:
    """This is what to follow for a control request. `what` names it in the notice."""
    return f"{url('outcomes', 'control', team, node, request)}?{urlencode({'what': what})}"


async def control(call: PageRequest) -> FormResult:
    name, what = call.path["node"], call.request.query_params.get("what", "The request")
    again = request_address(call.path["team"], name, call.path["id"], what)

    def locate(node: Node) -> tuple[bytes, bytes]:
        team = call.team(node)
        return team.id, team.find_node(name)

    where = await call.store.read(locate)
    try:
        state = await call.runtime.part(ControlService).state_of(where, name, call.path["id"])
    except (Unreachable, TimedOut):
        return FormResult(f"{what}: not known until {name} can be reached.", follow=again)
    if not state.outcome:
        return FormResult(f"{what}: {name} did not say how it ended. Its audit log does.")
    if state.is_unfinished:
        return FormResult(follow=again)
    return FormResult(f"{what}: {state}.", failed=state.has_failed)


PAGES: list[WebPage | FormAction] = [
    FormAction("/outcomes/mail/{id}", mail),
    FormAction("/outcomes/control/{team}/{node}/{id}", control),
]
