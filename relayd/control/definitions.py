"""This module reads the agents that this machine can start.

Only its own configuration names a command line.
"""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from relayd.common import config
from relayd.common.home import Home
from relayd.common.names import fold, suggest
from relayd.control.owner_environment import owner_environment
from relayd.control.slots import slot_fault
from relayd.harness_api.harness import LaunchSlots
from relayd.harness_api.registry import find_harness, harnesses
from relayd.seats.recognition import harness_by_program, harness_of
from relayd.system.process_tree import Process, ProcessInfo
from relayd_auth.errors import BadInput, NotFound


class AgentDefinition(config.ConfigSection, frozen=True):
    argv: tuple[str, ...]
    description: str = ""
    capabilities: tuple[str, ...] = ()  # become the seat's tags
    env: dict[str, str] = msgspec.field(default_factory=dict)
    slots: LaunchSlots = msgspec.field(default_factory=LaunchSlots)

    def harness(self, home: Home) -> str | None:
        return harness_of(ProcessInfo(Process(0, 0), list(self.argv)), harness_by_program(home))

    def environment(self, owners: Mapping[str, str]) -> dict[str, str]:
        return {**owners, **{name: os.path.expanduser(value) for name, value in self.env.items()}}

    def program(self, owners: Mapping[str, str]) -> str:
        """Raise NotFound unless it is installed, with the interpreter that it needs."""
        path = self.environment(owners)["PATH"]
        found = shutil.which(os.path.expanduser(self.argv[0]), path=path)
        needed = _interpreter_of(found) if found else self.argv[0]
        if found and (needed is None or shutil.which(needed, path=path)):
            return found
        raise NotFound(
            f"{self.argv[0]} needs {needed}, which is not on the owner's PATH."
            if found
            else f"{needed} is not installed: it is not on the owner's PATH.",
            "Install it, or add its folder to PATH in the dotfiles of the owner's shell.",
        )


def _interpreter_of(program: str) -> str | None:
    with suppress(OSError), open(program, "rb") as file:
        if found := re.match(rb"#! *(?:\S*/env +(?:-\S+ +|\S+=\S* +)*)?(\S+)", file.readline(256)):
            return os.fsdecode(found[1])
    return None


def definitions(home: Home) -> dict[str, AgentDefinition]:
    known = {
        h.name: AgentDefinition(h.argv, h.title, slots=h.slots)
        for h in harnesses().values()
        if h.argv
    }
    for name, own in config.section(home, "agent", dict[str, AgentDefinition]).items():
        if not own.argv:
            raise BadInput(
                f"{home.config}: the argv of [agent.{name}] is empty.", "Name a program."
            )
        if fault := slot_fault(own.argv, own.slots):
            raise BadInput(f"{home.config}, under [agent.{name}]: {fault}.", "Correct that file.")
        if harness := find_harness(own.harness(home)):
            given, its = own.slots, harness.slots
            slots = LaunchSlots(
                resume=given.resume or its.resume,
                model=given.model or its.model,
                prompt=given.prompt or its.prompt,
                resume_takes_prompt=given.resume_takes_prompt and its.resume_takes_prompt,
            )
            own = msgspec.structs.replace(own, slots=slots)
        known[fold(name)] = own
    return known


def find_definition(home: Home, name: str) -> AgentDefinition:
    known = definitions(home)
    if name not in known:
        listed = (
            f"There are: {', '.join(known)}. The owner adds more under [agent.NAME] in config.toml."
        )
        raise NotFound(f"There is no agent definition {name!r}.", suggest(name, known) or listed)
    return known[name]


class DefinitionSummary(msgspec.Struct):
    name: str
    description: str
    capabilities: tuple[str, ...]
    installed: bool
    program: str = ""  # its path, or why it cannot be run; release 0.1 does not say


def list_definitions(
    home: Home, owners: Mapping[str, str] | None = None
) -> list[DefinitionSummary]:
    """List them as the daemon finds them. This runs the owner's shell, unless given its result."""
    owners, listed = owners or owner_environment(home).variables, []
    for name, each in definitions(home).items():
        try:
            found = True, each.program(owners)
        except NotFound as error:
            found = False, error.cause
        listed.append(DefinitionSummary(name, each.description, each.capabilities, *found))
    return listed
