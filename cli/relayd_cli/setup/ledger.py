"""What setup remembers, so that it can put each file back exactly."""

import hashlib
from pathlib import Path

import msgspec

from relayd.home import Home
from relayd_auth.errors import RelaydError


class Written(msgspec.Struct):
    harness: str
    before: bytes | None  # the file without our entries; None if there was none
    digest: str  # of the file as we left it


class Ledger(msgspec.Struct):
    files: dict[str, Written] = {}  # by real path
    folders: list[str] = []  # those that setup made
    choices: list[str] = []


def digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def ledger_file(home: Home) -> Path:
    return Path(home / "setup.json")


def read_ledger(home: Home) -> Ledger:
    try:
        return msgspec.json.decode(ledger_file(home).read_bytes(), type=Ledger)
    except FileNotFoundError:
        return Ledger()
    except ValueError as error:
        raise RelaydError(
            f"{ledger_file(home)} is damaged: {error}.",
            "Delete it. Setup still knows its own entries, though not the files' earlier layout.",
        ) from None
