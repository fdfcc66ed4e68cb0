"""This module finds the terminal session that shows a conversation which a shared host runs."""

import os

from relayd.harness_api.harness import Harness
from relayd.harness_api.processes import hosted_harness
from relayd.seats import bindings
from relayd.seats.recognition import has_headless_argument, working_folder
from relayd.store.node import Node
from relayd.system.paths import same_path
from relayd.system.process_tree import Process, ProcessInfo, environment_of, process_at
from relayd.system.processes import stat


def session_showing(
    node: Node, harness: Harness, host: Process, conversation: str, cwd: str | None
) -> Process | None:
    """Return the one session that can be showing this conversation, or None if in doubt."""
    known = bindings.of_conversation(node, conversation)
    if known and not known.shared and known.process.liveness() == "alive":
        return known.process
    sessions = sessions_in(harness, host, cwd) if cwd else []
    # With only one, this is its /new. With more, those that show another are ruled out.
    if len(sessions) > 1:
        sessions = [each for each in sessions if not _shows_a_conversation(node, each)]
    return sessions[0] if len(sessions) == 1 else None


def _shows_a_conversation(node: Node, process: Process) -> bool:
    held = bindings.of_process(node, process)
    return held is not None and held.conversation is not None


def sessions_in(harness: Harness, host: Process, folder: str) -> list[Process]:
    """Return the terminal sessions in this folder that use that host."""
    import psutil

    if (shared := harness.shared_host) is None:
        return []
    found, home, folder = [], shared.home(environment_of(host)), os.path.realpath(folder)
    for process in psutil.process_iter():
        try:
            if not process.name().lstrip(".").startswith(harness.programs):
                continue
            identity, state = process_at(process.pid), stat(process.pid)
            if not (identity and state and state.tty):
                continue
            info = ProcessInfo(identity, process.cmdline())
            if hosted_harness(info) or info.is_interpreted or shared.opt_out_flag in info.argv:
                continue
            if has_headless_argument(harness, info):
                continue
            if same_path(working_folder(harness, info) or "", folder) and same_path(
                shared.home(environment_of(identity)), home
            ):
                found.append(identity)
        except (psutil.Error, PermissionError):
            continue
    return found
