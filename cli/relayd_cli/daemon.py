"""This module wires the daemon together: the node's links, and the API in front of them."""

import gc

import uvloop

from relayd.activity.recorder import ActivityRecorder
from relayd.announce.announcer import Announcer
from relayd.common.home import Home
from relayd.control.client import ControlService
from relayd.daemon.duties import Duty, run_duties
from relayd.daemon.memory import schedule_memory_release
from relayd.daemon.record import DaemonOptions
from relayd.daemon.state_sharing import StateSharing
from relayd.daemon.supervisor import exclusive_daemon
from relayd.mail.expiry_job import start_expiry_reports
from relayd.mail.name_conflicts import report_lost_names
from relayd.mail.unanswered import report_unanswered
from relayd.maintenance.schedule import schedule_backups, schedule_pruning
from relayd.prompts.pending import PendingPrompts
from relayd.rooms.activity import RoomActivity
from relayd.rooms.file_sync import start_room_files
from relayd.rooms.idle_stop import start_idle_stop
from relayd.rooms.join_on_spawn import prepare_room_join
from relayd.schedules.firing import start_schedules
from relayd.scrubbing.background import start_scrubbing
from relayd.search.background import start_indexing
from relayd.seats.namespaces import hold_namespace_lock
from relayd.status.attention_feed import AttentionFeed
from relayd.status.publisher import StatusPublisher
from relayd.tasks.confirming import ClaimConfirmer
from relayd.tasks.leads import report_unmarked_moves
from relayd.tasks.notifications import announce_ready, release_tasks, report_lost_changes
from relayd.tasks.resting_workers import report_resting_workers
from relayd.tasks.saving_work import start_saving_work
from relayd.tasks.work_answering import start_answering
from relayd.wake.plugins import start_harnesses
from relayd.wake.waker import Waker
from relayd_api.ipc import control, web
from relayd_api.ipc.mcp_session import serve_mcp
from relayd_api.ipc.server import IpcHandler, serving_commands
from relayd_api.listeners import serving_api
from relayd_api.web.listener import WebListener
from relayd_cli.ipc.hook_work import serve_hook, serve_noticed
from relayd_cli.ipc.prompt_work import serve_prompt
from relayd_cli.ipc.send import serve_send, serve_text_options

_COMMANDS: dict[str, IpcHandler] = {
    "send": serve_send,
    "send-options": serve_text_options,
    "mcp": serve_mcp,
    "hook": serve_hook,
    "noticed": serve_noticed,
    "prompt": serve_prompt,
    **control.HANDLERS,
    **web.HANDLERS,
}
_DUTIES: dict[str, Duty] = {
    "telling seats of a lost name": report_lost_names,
    "freeing abandoned tasks": release_tasks,
    "telling seats of a lost claim": report_lost_changes,
    "announcing ready tasks": announce_ready,
    "telling leads of their tasks": report_unmarked_moves,
    "telling leads of resting workers": report_resting_workers,
    "telling askers of no reply": report_unanswered,
}


def run_daemon(home: Home, options: DaemonOptions, *, detached: bool) -> None:
    gc.freeze()
    hold_namespace_lock(home)
    # Not asyncio.run, which would wait for every connection and thread before it returned.
    uvloop.new_event_loop().run_until_complete(_serve(home, options, detached))


async def _serve(home: Home, options: DaemonOptions, detached: bool) -> None:
    async with (
        exclusive_daemon(home, options, detached=detached) as daemon,
        serving_api(daemon.runtime, options.http),
        serving_commands(daemon.runtime, _COMMANDS),
    ):
        runtime = daemon.runtime
        runtime.parts += [StateSharing(runtime), PendingPrompts(runtime)]
        runtime.parts += [
            Waker(runtime),
            ControlService(runtime, prepare_room_join, runtime.part(PendingPrompts)),
            RoomActivity(runtime),
        ]
        runtime.parts += [StatusPublisher(runtime), WebListener(runtime)]
        runtime.parts += [ActivityRecorder(runtime), AttentionFeed(runtime)]
        runtime.parts.append(Announcer(runtime, lambda: runtime.part(WebListener).logins.origin))
        start_room_files(runtime)
        # A duty may also be due because a seat has become idle.
        run_duties(runtime, _DUTIES, runtime.part(Waker).presence.changed)
        start_expiry_reports(runtime)
        start_schedules(runtime)
        start_saving_work(runtime)
        start_answering(runtime)
        runtime.parts.append(ClaimConfirmer(runtime))
        start_idle_stop(runtime)
        start_harnesses(runtime)
        start_indexing(runtime)
        start_scrubbing(runtime)
        schedule_backups(runtime)
        schedule_pruning(runtime)
        schedule_memory_release(runtime)
        await daemon.serve(detached=detached)
