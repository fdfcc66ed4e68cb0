"""Wires the daemon together: the node's links, and the API in front of them."""

import asyncio
import gc

from relayd.control.asking import Control
from relayd.daemon.duties import do_duties
from relayd.daemon.record import Options
from relayd.daemon.supervisor import the_daemon
from relayd.home import Home
from relayd.rooms.activity import Activity
from relayd.rooms.filing import keep_files
from relayd.rooms.idling import stop_unwatched
from relayd.search.background import keep_index
from relayd.status.telling import Telling
from relayd.upkeep.schedule import schedule_backups
from relayd.wake.unprompted import seat_unprompted
from relayd.wake.waker import Waker
from relayd_api.listeners import serving_api
from relayd_api.web.door import Door
from relayd_cli.resident import control, web
from relayd_cli.resident.hook_work import serve_hook, serve_noticed
from relayd_cli.resident.mcp_session import serve_mcp
from relayd_cli.resident.send import serve_send
from relayd_cli.resident.server import Handler, serving_commands

_COMMANDS: dict[str, Handler] = {
    "send": serve_send,
    "mcp": serve_mcp,
    "hook": serve_hook,
    "noticed": serve_noticed,
    **control.HANDLERS,
    **web.HANDLERS,
}


def run_daemon(home: Home, options: Options, *, detached: bool) -> None:
    gc.freeze()
    # Not asyncio.run, which would wait for every connection and thread before it returned.
    asyncio.new_event_loop().run_until_complete(_serve(home, options, detached))


async def _serve(home: Home, options: Options, detached: bool) -> None:
    async with (
        the_daemon(home, options, detached=detached) as daemon,
        serving_api(daemon.runtime, options.http),
        serving_commands(daemon.runtime, _COMMANDS),
    ):
        runtime = daemon.runtime
        runtime.parts += [Waker(runtime), Control(runtime), Activity(runtime)]
        runtime.parts += [Telling(runtime), Door(runtime)]
        runtime.tasks.start(keep_files(runtime.store))
        runtime.tasks.start(do_duties(runtime))
        runtime.tasks.start(stop_unwatched(runtime))
        runtime.tasks.start(seat_unprompted(runtime))
        runtime.tasks.start(keep_index(runtime))
        schedule_backups(daemon)
        await daemon.serve(detached=detached)
