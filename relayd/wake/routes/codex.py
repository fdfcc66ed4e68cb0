"""Codex's shared daemon, and its queue for a session that runs without one."""

import subprocess

import psutil

from relayd.home import Home
from relayd.seats.bindings import Binding
from relayd.seats.processes import environment_of
from relayd.seats.shared_host import codex_home, sessions_in
from relayd.text import one_line
from relayd.wake import transcripts
from relayd.wake.app_server import AppServer, AppServerError, app_server
from relayd.wake.route import Handed, Presence, Probe, Route

_TURN_EVENTS = ("task_started", "task_complete", "turn_aborted")


class CodexAppServer(Route):
    name = "codex-app-server"
    kind = "native"

    def probe(self, home: Home, binding: Binding) -> Probe | None:
        if binding.harness != "codex" or _runs_alone(binding):
            return None
        if binding.conversation is None:
            return Probe(usable=False, evidence="its thread is not known yet")
        try:
            with app_server(codex_home(binding.agent)) as server:
                return _examine(server, binding)
        except OSError as error:
            return Probe(usable=False, evidence=f"Codex's daemon: {error.strerror or error}")

    def deliver(self, home: Home, binding: Binding, text: str) -> Handed:
        try:
            with app_server(codex_home(binding.agent)) as server:
                found = _examine(server, binding)
                if found.hold or not found.usable:
                    return Handed("held", found.evidence)
                if _tools_are_starting(server, binding):
                    return Handed("held", "its relayd tools are still starting")
                prompt = [{"type": "text", "text": text}]
                server.ask("turn/start", threadId=binding.conversation, input=prompt)
        except OSError as error:
            return Handed("failed", f"Codex's daemon: {error.strerror or error}")
        return Handed("sent")

    def took(self, home: Home, binding: Binding, mark: str) -> bool:
        return transcripts.took(binding, mark)


def _examine(server: AppServer, binding: Binding) -> Probe:
    status = server.ask("thread/read", threadId=binding.conversation)["thread"]["status"]
    if status["type"] == "notLoaded":
        return Probe(usable=False, evidence="its thread is no longer loaded")
    # A thread stays loaded for a while after its terminal closes, and would work on unseen.
    if binding.shared and not sessions_in(binding.agent, binding.folder or ""):
        return Probe(usable=False, evidence="no Codex is open in its folder")
    presence: Presence = "idle"
    if status["type"] == "active":
        presence = "waiting" if status.get("activeFlags") else "thinking"
    evidence = "its thread is loaded in Codex's daemon"
    return Probe(usable=True, hold=presence != "idle", presence=presence, evidence=evidence)


def _tools_are_starting(server: AppServer, binding: Binding) -> bool:
    """Codex would begin the turn without them, and its sandbox allows no other way to read."""
    which = {"threadId": binding.conversation, "serverName": "relayd", "detail": "toolsAndAuthOnly"}
    try:
        listed = server.ask("mcpServerStatus/list", **which)["data"]
    except TimeoutError:
        return True
    except AppServerError:  # they are not set up, so there is nothing to wait for
        return False
    return any(each.get("runtimeStatus") == "starting" for each in listed)


class CodexQueue(Route):
    name = "codex-queue"
    kind = "native"

    def probe(self, home: Home, binding: Binding) -> Probe | None:
        if binding.harness != "codex" or not _runs_alone(binding):
            return None
        if binding.conversation is None:
            return Probe(usable=False, evidence="its thread is not known yet")
        entries = transcripts.last_entries(binding.transcript)
        kinds = [e["payload"].get("type") for e in entries if e.get("type") == "event_msg"]
        last = next((kind for kind in reversed(kinds) if kind in _TURN_EVENTS), None)
        if last == "turn_aborted":
            return Probe(usable=False, evidence="its queue stalls after an interrupted turn")
        presence: Presence | None = None if last == "task_started" else "idle"
        return Probe(usable=True, presence=presence, evidence="it runs its own thread")

    def deliver(self, home: Home, binding: Binding, text: str) -> Handed:
        if binding.agent.fate() != "alive":
            return Handed("held", "it is not running")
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
            return Handed("failed", f"codex queue: {type(error).__name__}")
        if done.returncode:
            return Handed("failed", f"codex queue: {one_line(done.stderr)[-200:]}")
        return Handed("sent")

    def took(self, home: Home, binding: Binding, mark: str) -> bool:
        return transcripts.took(binding, mark)


def _runs_alone(binding: Binding) -> bool:
    """Whoever runs a thread holds its transcript open."""
    if binding.shared:
        return False
    try:
        process = psutil.Process(binding.agent.pid)
        files = [file.path for file in process.open_files()]
        return "--no-daemon" in process.cmdline() or binding.transcript in files
    except psutil.Error:
        return False
