"""These routes wake Codex through its shared daemon, or else through its queue."""

import subprocess
from typing import Any

import psutil

from relayd.common.home import Home
from relayd.common.text import one_line
from relayd.harnesses.codex import DAEMON, HARNESS
from relayd.harnesses.codex.app_server import AppServer, AppServerError, app_server, codex_home
from relayd.seats.bindings import Binding
from relayd.seats.health import Presence
from relayd.seats.shared_host import sessions_in
from relayd.system.process_tree import environment_of
from relayd.wake import transcripts
from relayd.wake.route import DeliveryResult, RouteProbe, WakeRoute

_TURN_EVENTS = ("task_started", "task_complete", "turn_aborted")


class CodexAppServer(WakeRoute):
    name = "codex-app-server"
    kind = "native"

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        if _runs_alone(binding):
            return None
        if binding.conversation is None:
            return RouteProbe(usable=False, evidence="its thread is not known yet")
        try:
            with app_server(codex_home(binding.agent)) as server:
                return _probe_thread(server, binding)
        except OSError as error:
            return RouteProbe(usable=False, evidence=f"Codex's daemon: {error.strerror or error}")

    def deliver(self, home: Home, binding: Binding, text: str) -> DeliveryResult:
        try:
            with app_server(codex_home(binding.agent)) as server:
                found = _probe_thread(server, binding)
                if found.hold or not found.usable:
                    return DeliveryResult("held", found.evidence)
                if _tools_are_starting(server, binding):
                    return DeliveryResult("held", "its relayd tools are still starting")
                prompt = [{"type": "text", "text": text}]
                server.request("turn/start", threadId=binding.conversation, input=prompt)
        except OSError as error:
            return DeliveryResult("failed", f"Codex's daemon: {error.strerror or error}")
        return DeliveryResult("sent")

    def was_taken(self, home: Home, binding: Binding, mark: str) -> bool:
        return transcripts.contains_mark(binding, mark)


def _probe_thread(server: AppServer, binding: Binding) -> RouteProbe:
    status = server.request("thread/read", threadId=binding.conversation)["thread"]["status"]
    if status["type"] == "notLoaded":
        return RouteProbe(usable=False, evidence="its thread is no longer loaded")
    # A thread stays loaded for a while after its terminal closes, and would work on unseen.
    if binding.shared and not sessions_in(HARNESS, binding.agent, binding.folder or ""):
        return RouteProbe(usable=False, evidence="no Codex is open in its folder")
    presence: Presence = "idle"
    if status["type"] == "active":
        presence = "waiting" if status.get("activeFlags") else "thinking"
    evidence = "its thread is loaded in Codex's daemon"
    return RouteProbe(usable=True, hold=presence != "idle", presence=presence, evidence=evidence)


def _tools_are_starting(server: AppServer, binding: Binding) -> bool:
    """Codex would begin the turn without them, and its sandbox allows no other way to read."""
    which = {"threadId": binding.conversation, "serverName": "relayd", "detail": "toolsAndAuthOnly"}
    try:
        listed = server.request("mcpServerStatus/list", **which)["data"]
    except TimeoutError:
        return True
    except AppServerError:  # they are not set up, so there is nothing to wait for
        return False
    return any(each.get("runtimeStatus") == "starting" for each in listed)


class CodexQueue(WakeRoute):
    name = "codex-queue"
    kind = "native"

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        if not _runs_alone(binding):
            return None
        if binding.conversation is None:
            return RouteProbe(usable=False, evidence="its thread is not known yet")
        last = last_turn_event(binding).get("type")
        if last == "turn_aborted":
            evidence = "its queue stalls after an interrupted turn"
            return RouteProbe(usable=False, presence="idle", evidence=evidence)
        presence: Presence | None = None if last == "task_started" else "idle"
        return RouteProbe(usable=True, presence=presence, evidence="it runs its own thread")

    def deliver(self, home: Home, binding: Binding, text: str) -> DeliveryResult:
        if binding.agent.liveness() != "alive":
            return DeliveryResult("held", "it is not running")
        try:
            codex = psutil.Process(binding.agent.pid).exe()
            done = subprocess.run(
                [codex, "queue", f"--thread={binding.conversation}", f"--message={text}"],
                env=environment_of(binding.agent),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=30,
            )
        except (OSError, psutil.Error, subprocess.TimeoutExpired) as error:
            return DeliveryResult("failed", f"codex queue: {type(error).__name__}")
        if done.returncode:
            return DeliveryResult("failed", f"codex queue: {one_line(done.stderr)[-200:]}")
        return DeliveryResult("sent")

    def was_taken(self, home: Home, binding: Binding, mark: str) -> bool:
        return transcripts.contains_mark(binding, mark)


def last_turn_event(binding: Binding) -> dict[str, Any]:
    """Return the transcript's latest start or end of a turn, or an empty one."""
    entries = transcripts.last_entries(binding.transcript)
    events = [entry["payload"] for entry in entries if entry.get("type") == "event_msg"]
    return next((each for each in reversed(events) if each.get("type") in _TURN_EVENTS), {})


def _runs_alone(binding: Binding) -> bool:
    """Whoever runs a thread holds its transcript open."""
    if binding.shared:
        return False
    try:
        process = psutil.Process(binding.agent.pid)
        files = [file.path for file in process.open_files()]
        return DAEMON.opt_out_flag in process.cmdline() or binding.transcript in files
    except psutil.Error:
        return False
