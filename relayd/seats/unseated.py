"""This module finds the running agents that have no seat, and says why each has none."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relayd.common.home import Home
from relayd.harness_api.processes import hosted_harness, own_ancestors
from relayd.harness_api.registry import find_harness
from relayd.seats import bindings
from relayd.seats.recognition import (
    agents_in,
    harness_by_program,
    harness_of,
    has_headless_argument,
    working_folder,
)
from relayd.store.node import Node
from relayd.system.paths import same_path
from relayd.system.process_tree import (
    Process,
    ProcessInfo,
    environment_of,
    own_processes,
    process_at,
)
from relayd.teams.directory import enclosing_project

HEADLESS = "A headless run is seated only if it is given a seat by name."
NAME_A_SEAT = "Start it with RELAYD_SEAT=NAME, or with `relayd run --name NAME -- COMMAND`."


class UnseatedAgent(NamedTuple):
    harness: str
    pid: int
    folder: str | None
    reason: str
    next_step: str
    is_fault: bool  # whoever started it expects it to have a seat


def note_refusal(home: Home, process: Process, harness: str, cause: str, next_step: str) -> None:
    """Keep what an agent was told for `doctor`, for as long as its process runs."""
    folder = Path(home / "unseated")
    folder.mkdir(exist_ok=True)
    for note in folder.glob("[0-9]*-*"):  # A file manager may leave files of its own here.
        if process_at(int(note.name.partition("-")[0])) is None:
            note.unlink(missing_ok=True)
    _note_of(home, process).write_text(f"{harness}\0{cause}\0{next_step}", errors="replace")


def _note_of(home: Home, process: Process) -> Path:
    return Path(home / "unseated", f"{process.pid}-{process.started}")


def _noted_refusal(home: Home, process: Process) -> list[str] | None:
    with suppress(OSError):
        if len(parts := _note_of(home, process).read_text().split("\0")) == 3:
            return parts
    return None


def unseated_agents(node: Node) -> list[UnseatedAgent]:
    """Only those with our HOME count, since any other has settings that we did not make."""
    by_program, home = harness_by_program(node.home), os.environ.get("HOME")
    found, wrappers = {}, set()
    for each in own_processes():
        refusal = _noted_refusal(node.home, each.process)
        name = refusal[0] if refusal else harness_of(each, by_program)
        if not name or hosted_harness(each) or environment_of(each.process).get("HOME") != home:
            continue
        ancestors = own_ancestors(each.process.pid)
        agents = [agent for _, agent in agents_in(node.home, ancestors)]
        wrappers |= {above.process.pid for above in ancestors[1:] if above not in agents}
        is_helper = any(agent.process != each.process for agent in agents)
        if not is_helper and not _is_seated(node, name, ancestors):
            found[each.process.pid] = _explain(node, name, each, refusal)
    return [agent for pid, agent in sorted(found.items()) if pid not in wrappers]


def _is_seated(node: Node, name: str, ancestors: list[ProcessInfo]) -> bool:
    held = (bindings.of_process(node, each.process) for each in ancestors)
    if not ancestors or any(binding and not binding.ended for binding in held):
        return True
    # A binding to a shared host does not say which of the terminals in its folder shows it.
    folder = working_folder(find_harness(name), ancestors[0]) or ""
    shared = (each for each in bindings.active(node) if each.shared and each.harness == name)
    return any(same_path(os.path.realpath(each.folder or "/"), folder) for each in shared)


def _explain(node: Node, name: str, found: ProcessInfo, refusal: list[str] | None) -> UnseatedAgent:
    harness, earlier = find_harness(name), bindings.of_process(node, found.process)
    folder, is_fault = working_folder(harness, found), False
    is_named = environment_of(found.process).get("RELAYD_SEAT")
    if earlier and earlier.ended != "exited":
        how = "released" if earlier.ended == "released" else "removed or taken over"
        seat = bindings.seat_label(node, earlier)
        why = f"Its seat {seat} was {how}.", "Have it run `relayd seat claim NAME`."
    elif refusal:
        why, is_fault = (refusal[1], refusal[2]), refusal[1] != HEADLESS
    elif has_headless_argument(harness, found) and not is_named:
        why = HEADLESS, NAME_A_SEAT
    elif not is_named and not (folder and enclosing_project(node, folder)):
        why = "Its folder is in no team's project.", NAME_A_SEAT
    else:
        why = (
            "None of its hooks has asked for one.",
            "Give it a prompt. If that is not enough, run `relayd setup --apply` and restart it.",
        )
    return UnseatedAgent(name, found.process.pid, folder, *why, is_fault)
