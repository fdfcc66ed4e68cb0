"""This module defines what relayd needs of a service manager."""

import hashlib
import os
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from relayd_auth.errors import RelaydError

_TIMEOUT_S = 30


class ServiceManagerError(RelaydError):
    """The service manager is out of reach, or said no."""


class ServiceManager(ABC):
    """An instance controls one home's service, under one manager."""

    kind: str
    program: str
    advice: str  # for when the program fails

    def __init__(self, home: str, file: str | None = None) -> None:
        digest = hashlib.sha256(os.fsencode(os.path.realpath(home))).hexdigest()
        self.name = f"relayd-{digest[:10]}"
        self.marker = f"Written by `relayd service install` as {self.name}; edits are overwritten."
        self.file = Path(file) if file else self.default_file()

    def owns_file(self) -> bool:
        return self.file.is_file() and self.marker.encode() in self.file.read_bytes()

    @abstractmethod
    def default_file(self) -> Path: ...

    @abstractmethod
    def render(self, command: list[str], environment: dict[str, str]) -> bytes: ...

    @abstractmethod
    def require_reachable(self) -> None: ...

    @abstractmethod
    def enable(self) -> None:
        """Take note of the file, and start it at each login."""

    @abstractmethod
    def remove(self) -> None:
        """Undo `enable`, and delete the file."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def pid(self) -> int | None: ...

    def outlive_logins(self) -> None:  # noqa: B027
        """Make the service run while its user is logged out, if the manager has a way."""

    def warnings(self) -> list[str]:
        return []

    def run(self, *command: str) -> str:
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_TIMEOUT_S,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ServiceManagerError(f"Cannot run {command[0]}: {error}", self.advice) from None
        if done.returncode:
            said = done.stderr.strip() or f"exit code {done.returncode}"
            raise ServiceManagerError(f"`{' '.join(command)}` failed: {said}", self.advice)
        return done.stdout


def templates_folder() -> Path:
    """A wheel holds deploy/ beside this module, and a checkout at its top."""
    here = Path(__file__).parent
    return here / "deploy" if (here / "deploy").is_dir() else here.parents[2] / "deploy"


def template(name: str) -> bytes:
    return (templates_folder() / name).read_bytes()
