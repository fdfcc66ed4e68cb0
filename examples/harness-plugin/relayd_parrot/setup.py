"""Parrot gets hooks in its settings file, and they give it a seat."""

from collections.abc import Collection, Iterator
from pathlib import Path

from relayd.common.problem import Problem
from relayd.harness_api.installation import Installation
from relayd.harness_api.settings_entries import HookEntries, SingleSetting, command_hooks
from relayd.harness_api.settings_files import JSON
from relayd.harness_api.setup import HarnessSetup, MergedFile, SetupFile, SetupOption

# `relayd setup` offers this as --parrot-loud.
LOUD = SetupOption("loud", "Let Parrot repeat its prompts in capitals.")


class ParrotSetup(HarnessSetup):
    options = (LOUD,)

    def folder(self) -> Path:
        return Path.home() / ".parrot"

    def files(self, installation: Installation, chosen: Collection[SetupOption]) -> list[SetupFile]:
        hooks = command_hooks(installation, "parrot", ("SessionStart", "UserPromptSubmit", "Stop"))
        return [
            MergedFile(
                self.folder() / "settings.json",
                [HookEntries(hooks)],
                optional={LOUD: SingleSetting("loud", True)},
            )
        ]

    def skill_path(self) -> None:
        """Parrot reads no skills."""

    def problems(self) -> Iterator[Problem]:
        path = self.folder() / "settings.json"
        if JSON.read(path).get("hooksOff"):
            yield Problem("Parrot has its hooks turned off.", f"Remove hooksOff from {path}.")
