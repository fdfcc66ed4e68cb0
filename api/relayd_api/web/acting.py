"""Running a form's action. The answer is JSON Lines: any remarks, then how it ended."""

import asyncio
from collections.abc import AsyncIterator

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from relayd_api.calls import MAX_REQUEST_BYTES, answer
from relayd_api.web.live import in_words
from relayd_api.web.table import Action
from relayd_api.web.visit import Visit
from relayd_sync.serving import read_body


async def act(action: Action, request: Request) -> Response:
    visit = Visit(request, await read_body(request, MAX_REQUEST_BYTES))
    work = asyncio.ensure_future(action.run(visit))
    gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnect comes

    async def next_remark() -> str | None:
        remark = asyncio.ensure_future(visit.remarks.get())
        try:
            await asyncio.wait([work, remark, gone], return_when=asyncio.FIRST_COMPLETED)
            return remark.result() if remark.done() else None
        finally:
            remark.cancel()

    def ending() -> tuple[object, int]:
        try:
            return work.result(), 200
        except Exception as error:
            why = in_words(error)
            return {"detail": why.cause, "next_step": why.next_step}, why.http_status

    async def lines(remark: str | None) -> AsyncIterator[bytes]:
        try:
            while remark is not None:
                yield msgspec.json.encode({"remark": remark}) + b"\n"
                remark = await next_remark()
            if work.done():
                yield msgspec.json.encode(ending()[0])
        finally:
            gone.cancel()

    gone.add_done_callback(lambda _: work.cancel())
    if (first := await next_remark()) is not None:
        return StreamingResponse(lines(first), media_type="application/jsonl")
    gone.cancel()
    return answer(*ending()) if work.done() and not work.cancelled() else Response(status_code=204)
