"""Making a handover from what its author gives."""

import codecs
import os
import subprocess
from typing import Any

import msgspec

from relayd.tasks.git import git
from relayd.tasks.model import Handover
from relayd_auth.errors import BadInput, RelaydError


class NewHandover(Handover, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt field is refused here, though in the log an unknown one is passed over."""


def parse_handover(content: bytes, given: dict[str, Any]) -> Handover:
    """A JSON object, with the `given` fields laid over it."""
    try:
        fields = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=dict[str, Any])
        return msgspec.convert(fields | given, NewHandover)
    except (ValueError, RecursionError) as error:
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
        branch=_if_known(folder, "symbolic-ref", "--quiet", "--short", "HEAD"),
        commit=_if_known(folder, "rev-parse", "--quiet", "--verify", "HEAD"),
    )


def _if_known(folder: str, *arguments: str) -> str | None:
    try:
        return os.fsencode(git(folder, *arguments, timeout=5)).decode(errors="replace")
    except (RelaydError, OSError, subprocess.TimeoutExpired):  # Git is optional
        return None
