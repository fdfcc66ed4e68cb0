"""A harness describes here which files `relayd setup` writes for it, and what `doctor` checks.

It only describes them. relayd previews, writes, updates and removes the files.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import ClassVar, NamedTuple

from relayd.common.problem import Problem
from relayd.harness_api.installation import MAIL_TOOLS, MCP_SERVER_NAME, TASK_TOOLS, Installation
from relayd.harness_api.settings_entries import SettingsEntry
from relayd.harness_api.settings_files import JSON, SettingsFormat


class SetupOption(NamedTuple):
    """An option is off until the user asks for it, since it loosens a safeguard of the agent's.

    Its flags are --HARNESS-NAME and --no-HARNESS-NAME, and setup remembers the last one given.
    """

    name: str
    help: str


# Every harness has this option, and one flag sets it for them all.
APPROVE_TASKS = SetupOption(
    "approve-task-tools", "Let agents add, claim and change tasks without asking."
)
# One flag sets this too, for each harness that has `answers_prompts`.
ANSWER_PROMPTS = SetupOption(
    "answer-prompts", "Let a person answer agents' permission prompts and questions through relayd."
)


class MergedFile(NamedTuple):
    """This file belongs to the user, and relayd adds some entries to it."""

    path: Path
    entries: Sequence[SettingsEntry]
    # Each of these is added while its option is on, and removed when that is turned off.
    optional: Mapping[SetupOption, SettingsEntry] = MappingProxyType({})
    format: SettingsFormat = JSON


class ManagedFile(NamedTuple):
    """This whole file belongs to relayd. Its text should hold SETUP_MARKER, in a comment."""

    path: Path
    what: str
    text: str
    option: SetupOption | None = None  # The file exists only while this is on.


SetupFile = MergedFile | ManagedFile


class HarnessSetup:
    """This is the set-up part of a harness. None of its methods writes anything."""

    options: ClassVar[Sequence[SetupOption]] = ()
    answers_prompts: ClassVar[bool] = False  # It heeds ANSWER_PROMPTS.
    # The environment variable that moves `folder`, if there is one.
    folder_variable: ClassVar[str | None] = None

    def folder(self) -> Path:
        """Return the absolute path of the harness's configuration folder."""
        raise NotImplementedError

    def files(self, installation: Installation, chosen: Collection[SetupOption]) -> list[SetupFile]:
        """List every file that setup may write, including those of options that are off."""
        raise NotImplementedError

    def skill_path(self) -> Path | None:
        """Return where relayd's skill goes, or None if the harness reads no skills."""
        return self.folder() / "skills" / MCP_SERVER_NAME / "SKILL.md"

    def advice(self, changed: Collection[Path]) -> str | None:
        """Say what the user must still do by hand, once these files have changed."""
        return None

    def problems(self) -> Iterable[Problem]:
        """Find faults for `doctor`, which itself reports files that are missing or stale."""
        return ()


def approved_tools(chosen: Collection[SetupOption]) -> tuple[str, ...]:
    """Return the MCP tools that an agent may call without asking its user."""
    return (*MAIL_TOOLS, *TASK_TOOLS) if APPROVE_TASKS in chosen else MAIL_TOOLS
