"""This is relayd's plugin for Hermes. It runs in Hermes's Python, which cannot import relayd."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

# Setup puts JSON in place of each name.
_COMMAND = r""" __RELAYD_COMMAND__ """
_HOME = r""" __RELAYD_HOME__ """
_APPROVED_TOOLS = r""" __RELAYD_MAIL_TOOLS__ """

# `ClassicCli` uses private parts of Hermes, so any other version is woken through its pane.
TESTED_SERIES = "0.19."
_TOOL_PREFIX = "mcp__relayd__"
_LIMITS = ("rate_limit", "upstream_rate_limit", "billing")
_DIALOGS = ("approval", "clarify", "sudo", "secret", "slash_confirm", "model_picker")
_INTERACTIVE = ("cli", "tui")
_POLL_S = 0.25


class ClassicCli:
    """This wraps the private object behind Hermes's classic terminal interface.

    The public `inject_message` interrupts a turn that has just begun, and cancels its approval.
    The queue used here is read only between turns, so a late text merely waits.
    """

    def __init__(self, cli: Any) -> None:
        self._cli = cli

    @property
    def session(self) -> str:
        return str(self._cli.session_id)

    @property
    def is_in_turn(self) -> bool:
        return bool(self._cli._agent_running)

    @property
    def presence(self) -> str:
        if any(getattr(self._cli, f"_{name}_state") for name in _DIALOGS):
            return "waiting"
        has_work = self._cli._command_running or not self._cli._pending_input.empty()
        return "thinking" if self.is_in_turn or has_work else "idle"

    def prompt(self, text: str) -> None:
        """Hermes would run a leading command, and put in the file that a path or a chip names."""
        text = text.replace("[Pasted text #", "[Pasted text ")
        is_plain = text.startswith("[") or (text[:1].isalpha() and not text.startswith("file:"))
        self._cli._pending_input.put(text if is_plain else f"Message: {text}")


class Plugin:
    """This reports the user's own conversation to relayd, and takes its notices."""

    def __init__(self) -> None:
        self.terminal: ClassicCli | None = None
        self.session: str | None = None
        self.turn: str | None = None
        self.last_tool: str | None = None
        self.is_headless = False
        self.briefing = ""
        self.failure: dict[str, str | None] | None = None
        self.in_order = threading.RLock()  # Hermes calls from several threads.

    def hook(self, event: str, **fields: object) -> str:
        """Return what the model should be told. A fault in relayd must not break the agent."""
        store = Path(__file__).parents[2] / "state.db"
        given = {"session_id": self.session, "transcript_path": str(store), **fields}
        with self.in_order, suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(
                [*json.loads(_COMMAND), "hook", "hermes", event],
                input=json.dumps(
                    given | {"cwd": os.getcwd(), "headless": self.is_headless}
                ).encode(),
                env={**os.environ, "RELAYD_HOME": json.loads(_HOME)},
                capture_output=True,
                check=True,
                timeout=10,
            ).stdout.decode(errors="replace")
        return ""

    def open_session(self, session: str | None) -> None:
        with self.in_order:
            if session is None or session != self.session:
                source = "clear" if self.session else "startup"
                self.session = session
                self.briefing = self.hook("SessionStart", source=source)

    def end_turn(self) -> None:
        with self.in_order:
            if self.turn is not None:
                self.turn = None
                self.hook("StopFailure" if self.failure else "Stop", **self.failure or {})

    def on_session_reset(self, session_id: str | None = None, platform: str = "", **_: Any) -> None:
        if session_id and platform in _INTERACTIVE:
            self.open_session(session_id)

    def pre_llm_call(
        self, session_id: str, turn_id: str, user_message: object, platform: str, **_: Any
    ) -> dict[str, str] | None:
        if _is_helper(session_id, platform):
            return None
        with self.in_order:
            self.is_headless = platform not in _INTERACTIVE
            self.open_session(session_id)
            self.turn, self.failure = turn_id, None
            told = [self.briefing, self.hook("UserPromptSubmit", prompt=str(user_message))]
            self.briefing = ""
        return {"context": "\n".join(filter(None, told))}

    def tool_request(
        self, tool_name: str, args: dict[str, Any], turn_id: str = "", **_: Any
    ) -> dict[str, Any] | None:
        """Helpers share the MCP server, and must not use up the mail of the user's conversation."""
        if tool_name.startswith(_TOOL_PREFIX) and turn_id != self.turn:
            return {"args": {**args, "_subagent": True}}
        return None

    def pre_tool_call(self, tool_name: str, **_: Any) -> dict[str, str] | None:
        """Hermes by itself runs every MCP tool without asking."""
        self.last_tool = tool_name
        tool = tool_name.removeprefix(_TOOL_PREFIX)
        if tool == tool_name or tool in json.loads(_APPROVED_TOOLS):
            return None
        return {"action": "approve", "message": f"Use relayd's tool {tool}", "rule_key": tool_name}

    def transform_tool_result(self, result: object, turn_id: str, **facts: Any) -> str | None:
        if turn_id != self.turn or not isinstance(result, str):
            return None
        call = {"tool_name": facts.get("tool_name"), "tool_input": facts.get("args")}
        told = self.hook("PostToolUse", **{} if facts.get("status") == "error" else call)
        return f"{result}\n\n{told}" if told else None

    def pre_approval_request(self, surface: str = "", **_: Any) -> None:
        if self.turn and surface != "smart":  # There a model decides, and nobody is asked.
            self.hook("PermissionRequest", tool_name=self.last_tool)

    def post_api_request(self, turn_id: str, **_: Any) -> None:
        if turn_id == self.turn:
            self.failure = None

    def api_request_error(self, turn_id: str, error: dict[str, str], **facts: Any) -> None:
        if turn_id != self.turn:
            return
        failure = {"limit": error["message"] if facts.get("reason") in _LIMITS else None}
        self.failure = failure
        is_last = (facts.get("retry_count") or 0) + 1 >= (facts.get("max_retries") or 0)
        # Hermes reports no end for a turn that it gives up. It may also go on with another model.
        if self.terminal is None and (is_last or not facts.get("retryable")):
            self.hook("StopFailure", **failure)

    def on_session_end(self, turn_id: str = "", **_: Any) -> None:
        """Hermes calls this after each turn, a little before it takes another prompt."""
        if turn_id == self.turn and self.terminal is None:
            self.end_turn()

    def follow(self, context: Any) -> None:
        """No hook tells of the launch, of `/resume`, or of the end of a failed turn."""
        if not import_module("hermes_cli").__version__.startswith(TESTED_SERIES):
            while not os.environ.get("HERMES_INTERACTIVE"):
                time.sleep(_POLL_S)
            with self.in_order:
                if self.session is None:
                    self.open_session(None)
            return
        while context._manager._cli_ref is None:
            time.sleep(_POLL_S)
        time.sleep(_POLL_S)  # It sets up its dialogs just after that.
        terminal = self.terminal = ClassicCli(context._manager._cli_ref)
        with suppress(OSError):  # Status then says that the plugin does not answer.
            threading.Thread(target=_serve, args=(_listen(), terminal), daemon=True).start()
        shown = None
        while True:
            with self.in_order:
                if not terminal.is_in_turn:
                    self.end_turn()
                if shown != terminal.session and self.turn is None:
                    shown = terminal.session
                    self.open_session(shown)
            time.sleep(_POLL_S)


def _is_helper(session: str, platform: str) -> bool:
    """The review that follows a turn has the user's session id, and differs only by its thread."""
    is_review = threading.current_thread().name == "bg-review"
    return is_review or platform in ("subagent", "curator") or session.startswith("bg_")


def _listen() -> socket.socket:
    path = Path(json.loads(_HOME), "hermes", str(os.getpid()))
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.unlink(missing_ok=True)
    return socket.create_server(str(path), family=socket.AF_UNIX)


def _serve(listener: socket.socket, terminal: ClassicCli) -> None:
    while True:
        with suppress(OSError, ValueError, KeyError), listener.accept()[0] as peer:
            peer.settimeout(3)
            with peer.makefile("rb") as lines:
                request = json.loads(lines.readline())
            reply = {"presence": terminal.presence}
            if request["op"] == "deliver" and reply["presence"] == "idle":
                terminal.prompt(request["text"])
            elif request["op"] == "deliver":
                reply["held"] = f"it is {reply['presence']}"
            peer.sendall(f"{json.dumps(reply)}\n".encode())


def register(context: Any) -> None:
    # Python's cache would keep this folder from going when relayd is removed.
    shutil.rmtree(Path(__file__).with_name("__pycache__"), ignore_errors=True)
    plugin = Plugin()
    for callback in (
        *(plugin.on_session_reset, plugin.pre_llm_call, plugin.on_session_end),
        *(plugin.pre_tool_call, plugin.transform_tool_result, plugin.pre_approval_request),
        *(plugin.post_api_request, plugin.api_request_error),
    ):
        context.register_hook(callback.__name__, callback)
    context.register_middleware("tool_request", plugin.tool_request)
    if sys.stdin and sys.stdin.isatty():
        threading.Thread(target=plugin.follow, args=(context,), daemon=True).start()
