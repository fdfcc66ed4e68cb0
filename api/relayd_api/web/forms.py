"""This module runs a form's action. One that makes a remark is answered at once, and kept."""

import asyncio
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from relayd_api.calls import MAX_REQUEST_BYTES, json_response
from relayd_api.web.live import explain_error
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult
from relayd_api.web.submissions import Submissions
from relayd_api.web.waiting_actions import WITHDRAWN
from relayd_sync.server.http_server import read_body


async def run_action(action: FormAction, submissions: Submissions, request: Request) -> Response:
    content = await read_body(request, MAX_REQUEST_BYTES)
    call, key = PageRequest(request, content), request.headers.get("idempotency-key")
    run, is_keyed = partial(action.run, call), f"key={key}".encode() in content.split(b"&")
    whole = request.url.path.encode() + b"?" + content
    work = asyncio.ensure_future(
        submissions.once(key, whole, run, is_keyed=is_keyed) if key else run()
    )
    gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnect comes
    remark = asyncio.ensure_future(call.remarks.get())
    # With a key it runs on after the browser has left, so that a retry can learn the outcome.
    ends = [work, remark] if key else [work, remark, gone]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    has_left = gone.done()
    remark.cancel()
    gone.cancel()
    if work.done():
        return _ending(work)
    if has_left:
        work.cancel(WITHDRAWN)
        return Response(status_code=204)
    id = call.site.waiting_actions.add(work, call.remarks, remark.result())
    return json_response({"remark": remark.result(), "waiting": f"/waiting/{id}"}, 202)


async def look_at_waiting(request: Request) -> Response:
    work, remark = PageRequest(request).site.waiting_actions.look(request.path_params["id"])
    if work.done():
        return _ending(work, failure_status=200)
    return json_response({"remark": remark, "waiting": request.url.path}, 202)


async def withdraw_waiting(request: Request) -> Response:
    PageRequest(request).site.waiting_actions.withdraw(request.path_params["id"])
    return Response(status_code=204)


def _ending(work: asyncio.Future[FormResult], failure_status: int | None = None) -> Response:
    try:
        return json_response(work.result(), 200)
    except Exception as error:
        why = explain_error(error)
        problem = {"detail": why.cause, "next_step": why.next_step}
        return json_response(problem, failure_status or why.http_status)
