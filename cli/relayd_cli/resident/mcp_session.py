"""The daemon's side of `relayd mcp`.

A pipe outlives upgrades, so every later release must keep serving these frames. The daemon sends
True once it is ready, then each line for the agent as bytes. The pipe sends ("line", bytes) for
each line from the agent, and ("written", id) once it has written out the answer to a request.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from importlib import import_module

from relayd_cli.resident.client import pack
from relayd_cli.resident.server import Call, read_frame


async def serve_mcp(call: Call) -> None:
    await asyncio.to_thread(import_module, "relayd_api.mcp.server")  # the SDK takes a second
    from relayd_api.mcp.server import Session

    session = Session(call.runtime, call.caller)

    async def lines() -> AsyncIterator[str]:
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            while True:
                kind, value = await read_frame(call.reader)
                if kind == "line":
                    yield value.decode(errors="replace")
                elif kind == "written":
                    await session.written(value)  # before the next call, which must see it

    call.writer.write(pack(True))
    await session.serve(lines(), lambda line: call.writer.write(pack(line.encode())))
