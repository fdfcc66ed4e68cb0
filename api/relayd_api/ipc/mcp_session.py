"""This module serves `relayd mcp` in the daemon.

A pipe outlives upgrades, so every later release must keep serving these frames. The daemon sends
True once it is ready, then each line for the agent as bytes. The pipe sends ("line", bytes) for
each line from the agent, and ("written", id) once it has written out the answer to a request.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from importlib import import_module

from relayd.common.command_protocol import read_frame_async
from relayd_api.ipc.server import IpcCall


def _load_sdk() -> None:
    import pydantic

    # The SDK has hundreds of models, and a session uses few. Building them all takes 7 MB.
    pydantic.BaseModel.model_config["defer_build"] = True
    import_module("relayd_api.mcp.server")


async def serve_mcp(call: IpcCall) -> None:
    await asyncio.to_thread(_load_sdk)  # it takes a second
    from relayd_api.mcp.server import McpSession

    session = McpSession(call.runtime, call.caller, compact=bool(call.request.get("compact")))

    async def lines() -> AsyncIterator[str]:
        with suppress(ConnectionError):
            while True:
                kind, value = await read_frame_async(call.reader.read)
                if kind == "line":
                    yield value.decode(errors="replace")
                elif kind == "written":
                    await session.written(value)  # before the next call, which must see it

    call.send_result(True)
    await session.serve(lines(), lambda line: call.send_result(line.encode()))
