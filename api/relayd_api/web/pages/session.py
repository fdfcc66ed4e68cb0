"""This module logs a browser out."""

from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, WebPage


async def log_out(call: PageRequest) -> FormResult:
    call.site.logins.end(call.site.session(call.request))
    return FormResult(go="/")


async def log_out_everywhere(call: PageRequest) -> FormResult:
    call.site.logins.end_all()
    return FormResult(go="/")


PAGES: list[WebPage | FormAction] = [
    FormAction("/logout", log_out),
    FormAction("/logout/everywhere", log_out_everywhere),
]
