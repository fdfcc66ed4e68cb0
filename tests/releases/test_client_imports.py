"""All that release 0.1's Python client takes, returns and raises is importable as it was."""

import inspect
import pkgutil
from typing import get_args, get_type_hints

import pytest

from relayd_api import client
from relayd_auth import errors

pytestmark = pytest.mark.quick

OLD_NAMES = {
    "relayd.control.actions": "Result",
    "relayd.control.approvals": "Approval",
    "relayd.control.audit": "Entry Numbered",
    "relayd.home": "Home",
    "relayd.mail.inbox": "Counts Listed",
    "relayd.mail.messages": "Header Message",
    "relayd.mail.receipts": "Delivery",
    "relayd.mail.sending": "Accepted Draft",
    "relayd.mail.stale": "Retraction",
    "relayd.rooms.directory": "ListedMember ListedRoom",
    "relayd.rooms.events": "Wake",
    "relayd.search.finding": "Hit",
    "relayd.status.model": (
        "DaemonStatus LinkStatus NodeStatus Problem SeatStatus Status Synced TeamStatus"
    ),
    "relayd.tasks.model": "Handover PlainMove State",
    "relayd.tasks.views": "Detail Happening Summary",
    "relayd_api.client": "Client Draft Handover Home RoomClient SigningKey TeamClient",
    "relayd_api.task_client": "TaskClient",
    "relayd_auth.errors": (
        "BadInput DiskFull NotFound Refused RelaydError TimedOut TooLarge Unauthenticated "
        "Unreachable"
    ),
    "relayd_auth.keys": "SigningKey",
}


def types_in(hint, found):
    """Collect relayd's types that a hint leads to, through fields, bases and public methods."""
    parts = hint if isinstance(hint, list) else list(get_args(hint))
    if isinstance(hint, type) and hint.__module__.startswith("relayd") and hint not in found:
        found.add(hint)
        parts += [*hint.__bases__, *get_type_hints(hint).values()]
        for name, method in inspect.getmembers(hint, inspect.isfunction):
            if name == "__init__" or not name.startswith("_"):
                parts += get_type_hints(method).values()
    for part in parts:
        types_in(part, found)
    return found


def test_each_old_name_is_the_type_that_the_client_uses_today():
    used = types_in([*vars(client).values(), *vars(errors).values()], set())
    for module, names in OLD_NAMES.items():
        for name in names.split():
            found = pkgutil.resolve_name(f"{module}:{name}")
            assert found in used or get_args(found), f"{module}.{name} is another type now"
