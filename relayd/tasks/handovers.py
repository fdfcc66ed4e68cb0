"""This module makes a handover from what its author gives."""

import codecs
import os
import subprocess
from typing import Any

import msgspec

from relayd.common.parsing import decode_json
from relayd.tasks.git import git
from relayd.tasks.model import Handover
from relayd_auth.errors import BadInput, RelaydError


class NewHandover(Handover, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt field is refused here, though in the log an unknown one is passed over."""


def parse_handover(content: bytes, given: dict[str, Any]) -> Handover:
    """A JSON object, with the `given` fields laid over it."""
    try:
        fields = decode_json(content.removeprefix(codecs.BOM_UTF8), dict[str, Any])
        return msgspec.convert(fields | given, NewHandover)
    except ValueError as error:
        raise BadInput(
            f"The handover is not valid: {error}.",
            "It needs state and next_action (--state, --next), and may have "
            f"{', '.join(Handover.__struct_fields__[2:])}.",
        ) from None


def with_git(handover: Handover, folder: str | None) -> Handover:
    """The folder's branch and commit, unless the author has named either."""
    if folder is None or handover.branch is not None or handover.commit is not None:
        return handover
    return msgspec.structs.replace(
        handover,
        branch=_try_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD"),
        commit=_try_git(folder, "rev-parse", "--quiet", "--verify", "HEAD"),
    )


def _try_git(folder: str, *arguments: str) -> str | None:
    try:
        return os.fsencode(git(folder, *arguments, timeout=5)).decode(errors="replace")
    except (RelaydError, OSError, subprocess.TimeoutExpired):  # Git is optional
        return None
