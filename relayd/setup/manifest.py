"""The manifest records what setup wrote, so that it can put each file back exactly."""

import hashlib
from pathlib import Path

import msgspec

from relayd.common.home import Home
from relayd.harness_api.setup import ANSWER_PROMPTS
from relayd_auth.errors import RelaydError


class InstalledFile(msgspec.Struct):
    harness: str
    before: bytes | None  # the file without our entries; None if there was none
    digest: str  # of the file as we left it


class InstallManifest(msgspec.Struct):
    files: dict[str, InstalledFile] = {}  # by real path
    folders: list[str] = []  # those that setup made
    choices: list[str] = []  # the options that are on, each as HARNESS-OPTION


def digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def manifest_path(home: Home) -> Path:
    return Path(home / "setup.json")


def read_manifest(home: Home) -> InstallManifest:
    try:
        return msgspec.json.decode(manifest_path(home).read_bytes(), type=InstallManifest)
    except FileNotFoundError:
        return InstallManifest()
    except ValueError as error:
        raise RelaydError(
            f"{manifest_path(home)} is damaged: {error}.",
            "Delete it. Setup still knows its own entries, though not the files' earlier layout.",
        ) from None


def answers_prompts(home: Home, harness: str) -> bool:
    """The daemon asks this, since a running agent keeps the hooks that setup has removed."""
    try:
        return f"{harness}-{ANSWER_PROMPTS.name}" in read_manifest(home).choices
    except RelaydError:
        return False
