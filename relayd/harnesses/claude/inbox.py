"""This module wakes Claude Code through the socket on which its sessions message each other."""

import json
import os
import socket
import time

import msgspec

from relayd.common.home import Home
from relayd.common.parsing import decode_json, reject_deep_nesting
from relayd.seats.bindings import Binding
from relayd.seats.health import Presence
from relayd.system.process_tree import environment_of, process_chain
from relayd.wake import transcripts
from relayd.wake.route import DeliveryResult, RouteProbe, WakeRoute
from relayd_sync.util.ratelimit import TokenBuckets
from relayd_sync.util.sockets import connect_unix

_PRESENCE: dict[str, Presence] = {
    "idle": "idle",
    "shell": "idle",
    "busy": "thinking",
    "waiting": "waiting",
}
# After /clear, Claude Code's record changes a moment before or after the hook tells relayd.
_SWITCHING_S = 10
BURST = 25


class _SessionRecord(msgspec.Struct, rename="camel"):
    session_id: str
    messaging_socket_path: str | None = None
    status: str = ""
    status_updated_at: float = 0
    written: float = 0


class ClaudeInbox(WakeRoute):
    name = "claude-inbox"
    kind = "native"

    def __init__(self) -> None:
        # Claude Code silently drops what comes faster than about 30 and then one in 2 s.
        self._pace = TokenBuckets(BURST, 2.3)

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        return _probe_session(binding, _session(binding))

    def deliver(self, home: Home, binding: Binding, text: str) -> DeliveryResult:
        session = _session(binding)
        found = _probe_session(binding, session)
        if not (session and found.usable) or found.hold:
            return DeliveryResult("held", found.evidence)
        if not self._pace.take(binding.generation):
            return DeliveryResult("held", "its inbox takes no more for a moment")
        line = json.dumps({"type": "user", "message": {"role": "user", "content": text}})
        try:
            with _connect(session) as inbox:
                inbox.sendall(f"{line}\n".encode())
        except OSError as error:
            return DeliveryResult("failed", f"its inbox socket: {error}")
        return DeliveryResult("sent")

    def was_taken(self, home: Home, binding: Binding, mark: str) -> bool:
        return transcripts.contains_mark(binding, mark)


def open_dialog(binding: Binding) -> str | None:
    """Its record alone shows a Yes at the dialog. The time tells one dialog from the next."""
    session = _session(binding)
    return str(session.status_updated_at) if session and session.status == "waiting" else None


def _probe_session(binding: Binding, session: _SessionRecord | None) -> RouteProbe:
    if session is None:
        return RouteProbe(usable=False, evidence="Claude Code has no record of this session")
    presence = _PRESENCE.get(session.status)
    if binding.conversation not in (None, session.session_id):
        if abs(time.time() - session.written) < _SWITCHING_S:
            return RouteProbe(usable=True, hold=True, evidence="it is changing conversations")
        return RouteProbe(
            usable=False,
            mismatch=True,
            evidence=f"process {binding.agent.pid} now runs another conversation",
            fix=f"Have that agent run `relayd seat claim {binding.seat}`.",
        )
    if _holds_outside_messages(binding):
        evidence = "it holds outside messages, as crossSessionInbound is not accept"
        return RouteProbe(usable=False, presence=presence, evidence=evidence)
    try:
        _connect(session).close()
    except OSError:
        return RouteProbe(
            usable=False, presence=presence, evidence="its inbox socket does not answer"
        )
    return RouteProbe(usable=True, presence=presence, evidence="its inbox socket answers")


def _connect(session: _SessionRecord) -> socket.socket:
    if not session.messaging_socket_path:
        raise FileNotFoundError("there is none")
    inbox = connect_unix(session.messaging_socket_path)
    inbox.settimeout(2)
    return inbox


def _folder(binding: Binding) -> str:
    environment = environment_of(binding.agent)
    return environment.get("CLAUDE_CONFIG_DIR") or f"{environment.get('HOME', '')}/.claude"


def _session(binding: Binding) -> _SessionRecord | None:
    try:
        with open(f"{_folder(binding)}/sessions/{binding.agent.pid}.json", "rb") as file:
            session = decode_json(file.read(), _SessionRecord)
            session.written = os.fstat(file.fileno()).st_mtime
    except (OSError, ValueError):
        return None
    return session


def _holds_outside_messages(binding: Binding) -> bool:
    """Then a message would raise a dialog, and that choice is its user's."""
    try:
        with open(f"{_folder(binding)}/settings.json", "rb") as file, reject_deep_nesting():
            settings = json.loads(file.read())
    except (OSError, ValueError):
        settings = {}
    if chosen := settings.get("crossSessionInbound"):
        return bool(chosen != "accept")
    if binding.permission_mode:
        return binding.permission_mode == "bypassPermissions"
    argv = [word for each in process_chain(binding.agent.pid)[:1] for word in each.argv]
    modes = [settings.get("permissions", {}).get("defaultMode")]
    modes += [word.removeprefix("--permission-mode=") for word in argv]
    return "bypassPermissions" in modes or "--dangerously-skip-permissions" in argv
