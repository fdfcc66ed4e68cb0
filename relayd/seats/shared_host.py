"""Finding the Codex that a person looks at, when its thread runs in the shared daemon."""

import os

from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.processes import Ancestor, Process, describe, environment_of, has_terminal


def codex_home(process: Process) -> str:
    environment = environment_of(process)
    return environment.get("CODEX_HOME") or os.path.join(environment.get("HOME", ""), ".codex")


def session_behind(node: Node, host: Process, thread: str, cwd: str | None) -> Process | None:
    """The one terminal session that can be showing this thread; None if that is in doubt."""
    known = bindings.of_conversation(node, thread)
    if known and not known.shared and known.process.fate() == "alive":
        return known.process
    sessions = sessions_in(host, cwd) if cwd else []
    # With only one, this is its /new. With more, those that show another thread are ruled out.
    if len(sessions) > 1:
        sessions = [each for each in sessions if not _shows_a_thread(node, each)]
    return sessions[0] if len(sessions) == 1 else None


def _shows_a_thread(node: Node, process: Process) -> bool:
    held = bindings.of_process(node, process)
    return held is not None and held.conversation is not None


def sessions_in(host: Process, folder: str) -> list[Process]:
    import psutil

    found, home, folder = [], codex_home(host), os.path.realpath(folder)
    for process in psutil.process_iter():
        try:
            if not process.name().startswith("codex"):
                continue
            session = Ancestor(describe(process), process.cmdline())
            alone = (
                session.is_shared_host or session.is_interpreted or "--no-daemon" in session.argv
            )
            if not alone and has_terminal(process) and process.cwd() == folder:
                found += [session.process] if codex_home(session.process) == home else []
        except psutil.Error:
            continue
    return found
