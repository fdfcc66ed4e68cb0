"""This module runs the daemon as a launchd agent."""

import os
import plistlib
import re
from pathlib import Path

from relayd.system.clock import wait_until
from relayd.system.services.base import ServiceManager, ServiceManagerError, template

_UNLOAD_TIMEOUT_S = 10.0


class Launchd(ServiceManager):
    kind = "launchd"
    program = "launchctl"
    advice = "A launch agent needs you logged in at the Mac's screen. `relayd up` works without it."

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    @property
    def _target(self) -> str:
        return f"{self._domain}/{self.name}"

    def default_file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"

    def render(self, command: list[str], environment: dict[str, str]) -> bytes:
        agent = plistlib.loads(template("launchd/relayd.plist"))
        agent.update(Label=self.name, ProgramArguments=command, EnvironmentVariables=environment)
        return plistlib.dumps(agent).replace(b"<plist", f"<!-- {self.marker} -->\n<plist".encode())

    def require_reachable(self) -> None:
        self.run(self.program, "print", self._domain)

    def enable(self) -> None:
        self.run(self.program, "enable", self._target)

    def remove(self) -> None:
        self.file.unlink()

    def start(self) -> None:
        if self._described() is None:
            self.run(self.program, "bootstrap", self._domain, str(self.file))
        else:
            self.run(self.program, "kickstart", self._target)

    def stop(self) -> None:
        """Unloading also ends retries, and makes the next start read the file again."""
        if self._described() is not None:
            self.run(self.program, "bootout", self._target)
            wait_until(lambda: self._described() is None, _UNLOAD_TIMEOUT_S)

    def pid(self) -> int | None:
        found = re.search(r"(?m)^\s*pid = (\d+)", self._described() or "")
        return int(found[1]) if found else None

    def _described(self) -> str | None:
        try:
            return self.run(self.program, "print", self._target)
        except ServiceManagerError:
            return None
