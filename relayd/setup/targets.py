"""This module lists the harnesses that can be set up, and the files that each one needs now."""

import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from relayd.common.home import Home
from relayd.common.text import join_words
from relayd.daemon.process import relayd_command
from relayd.harness_api.installation import Installation
from relayd.harness_api.registry import catch_plugin_errors, harnesses, load_part
from relayd.harness_api.settings_entries import SettingsEntry
from relayd.harness_api.settings_files import SettingsFormat
from relayd.harness_api.setup import (
    ANSWER_PROMPTS,
    APPROVE_TASKS,
    HarnessSetup,
    ManagedFile,
    SetupFile,
    SetupOption,
)


class WantedEntries(NamedTuple):
    """These are the entries that a user's file should have, given the options that are on."""

    path: Path
    format: SettingsFormat
    entries: list[SettingsEntry]
    unwanted: list[SettingsEntry]  # Their options were on before, and are off now.


class WantedText(NamedTuple):
    """This is the text that a file of relayd's should have, or None if it should be deleted."""

    path: Path
    what: str
    text: str | None


WantedFile = WantedEntries | WantedText


class SetupTarget(NamedTuple):
    """A target is a harness that has a set-up part."""

    name: str
    title: str
    programs: tuple[str, ...]
    setup: HarnessSetup

    def is_detected(self) -> bool:
        return any(map(shutil.which, self.programs)) or self.setup.folder().is_dir()

    def key(self, option: SetupOption) -> str:
        """Return the name under which the manifest remembers that this option is on."""
        return f"{self.name}-{option.name}"

    def flags(self) -> dict[str, SetupOption]:
        """Return each of its options, by the name of the flag that sets it."""
        own = {self.key(option): option for option in self.setup.options}
        if self.setup.answers_prompts:
            own[ANSWER_PROMPTS.name] = ANSWER_PROMPTS
        return own | {APPROVE_TASKS.name: APPROVE_TASKS}

    def files(
        self, home: Home, keys: Collection[str], earlier_keys: Collection[str] = ()
    ) -> Iterator[WantedFile]:
        """`keys` names the options that are on, and `earlier_keys` those that were."""
        chosen, earlier = (
            {option for option in self.flags().values() if self.key(option) in each}
            for each in (keys, earlier_keys)
        )
        withdrawn = earlier - chosen
        for file in self._declared_files(home, chosen):
            if not isinstance(file, ManagedFile):
                added = [entry for option, entry in file.optional.items() if option in chosen]
                unwanted = [entry for option, entry in file.optional.items() if option in withdrawn]
                yield WantedEntries(file.path, file.format, [*file.entries, *added], unwanted)
            elif file.option is None or file.option in chosen:
                yield WantedText(file.path, file.what, file.text)
            elif file.option in withdrawn:
                yield WantedText(file.path, file.what, None)

    def _declared_files(self, home: Home, chosen: Collection[SetupOption]) -> Iterator[SetupFile]:
        yield from self.setup.files(_this_installation(home), chosen)
        if path := self.setup.skill_path():
            skill = Path(__file__).with_name("SKILL.md").read_text(encoding="utf-8")
            yield ManagedFile(path, "skill", skill)


@cache
def all_targets() -> Mapping[str, SetupTarget]:
    """Each is tried once here, so that a broken plugin is reported and stops no other's set-up."""
    targets = {}
    for name, harness in harnesses().items():
        if setup := load_part(harness, harness.setup, HarnessSetup):
            target = SetupTarget(name, harness.title, harness.programs, setup)
            with catch_plugin_errors(name):
                setup.folder()
                list(target.files(Home("~/.relayd"), ()))
                targets[name] = target
    return targets


def detected_targets() -> list[SetupTarget]:
    return [target for target in all_targets().values() if target.is_detected()]


def all_titles() -> str:
    return join_words([target.title for target in all_targets().values()])


def _this_installation(home: Home) -> Installation:
    script = Path(sys.executable).with_name("relayd")
    return Installation(home, [str(script)] if os.access(script, os.X_OK) else relayd_command())
