"""Claude Code's inbox socket, on which its sessions message each other."""

import json
import os
import socket
import time

import msgspec

from relayd.home import Home
from relayd.limiting import Buckets
from relayd.seats.bindings import Binding
from relayd.seats.processes import environment_of, lineage
from relayd.wake import transcripts
from relayd.wake.route import Handed, Presence, Probe, Route
from relayd_sync.sockets import connect_unix

_PRESENCE: dict[str, Presence] = {
    "idle": "idle",
    "shell": "idle",
    "busy": "thinking",
    "waiting": "waiting",
}
# After /clear, Claude Code's record changes a moment before or after the hook tells relayd.
_SWITCHING_S = 10
BURST = 25


class _Session(msgspec.Struct, rename="camel"):
    session_id: str
    messaging_socket_path: str | None = None
    status: str = ""
    written: float = 0


class ClaudeInbox(Route):
    name = "claude-inbox"
    kind = "native"

    def __init__(self) -> None:
        # Claude Code drops, without a word, what comes faster than about 30 and then one in 2 s.
        self._pace = Buckets(BURST, 2.3)

    def probe(self, home: Home, binding: Binding) -> Probe | None:
        return _examine(binding, _session(binding)) if binding.harness == "claude" else None

    def deliver(self, home: Home, binding: Binding, text: str) -> Handed:
        session = _session(binding)
        found = _examine(binding, session)
        if not (session and found.usable) or found.hold:
            return Handed("held", found.evidence)
        if not self._pace.take(binding.generation):
            return Handed("held", "its inbox takes no more for a moment")
        line = json.dumps({"type": "user", "message": {"role": "user", "content": text}})
        try:
            with _connect(session) as inbox:
                inbox.sendall(f"{line}\n".encode())
        except OSError as error:
            return Handed("failed", f"its inbox socket: {error}")
        return Handed("sent")

    def took(self, home: Home, binding: Binding, mark: str) -> bool:
        return transcripts.took(binding, mark)


def _examine(binding: Binding, session: _Session | None) -> Probe:
    if session is None:
        return Probe(usable=False, evidence="Claude Code has no record of this session")
    presence = _PRESENCE.get(session.status)
    if binding.conversation not in (None, session.session_id):
        if time.time() - session.written < _SWITCHING_S:
            return Probe(usable=True, hold=True, evidence="it is changing conversations")
        return Probe(
            usable=False,
            mismatch=True,
            evidence=f"process {binding.agent.pid} now runs another conversation",
            fix=f"Have that agent run `relayd seat claim {binding.seat}`.",
        )
    if _holds_outside_messages(binding):
        evidence = "it holds outside messages, as crossSessionInbound is not accept"
        return Probe(usable=False, presence=presence, evidence=evidence)
    try:
        _connect(session).close()
    except OSError:
        return Probe(usable=False, presence=presence, evidence="its inbox socket does not answer")
    return Probe(usable=True, presence=presence, evidence="its inbox socket answers")


def _connect(session: _Session) -> socket.socket:
    if not session.messaging_socket_path:
        raise FileNotFoundError("there is none")
    inbox = connect_unix(session.messaging_socket_path)
    inbox.settimeout(2)
    return inbox


def _folder(binding: Binding) -> str:
    environment = environment_of(binding.agent)
    return environment.get("CLAUDE_CONFIG_DIR") or f"{environment.get('HOME', '')}/.claude"


def _session(binding: Binding) -> _Session | None:
    try:
        with open(f"{_folder(binding)}/sessions/{binding.agent.pid}.json", "rb") as file:
            session = msgspec.json.decode(file.read(), type=_Session)
            session.written = os.fstat(file.fileno()).st_mtime
    except (OSError, msgspec.DecodeError):
        return None
    return session


def _holds_outside_messages(binding: Binding) -> bool:
    """Then a message would raise a dialog, and that choice is its user's."""
    try:
        with open(f"{_folder(binding)}/settings.json", "rb") as file:
            settings = json.loads(file.read())
    except (OSError, ValueError):
        settings = {}
    if chosen := settings.get("crossSessionInbound"):
        return bool(chosen != "accept")
    if binding.permission_mode:
        return binding.permission_mode == "bypassPermissions"
    argv = [word for each in lineage(binding.agent.pid)[:1] for word in each.argv]
    modes = [settings.get("permissions", {}).get("defaultMode")]
    modes += [word.removeprefix("--permission-mode=") for word in argv]
    return "bypassPermissions" in modes or "--dangerously-skip-permissions" in argv
