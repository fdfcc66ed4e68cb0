"""This module logs in to a member's machine, with the SSH command that `peer add` saved."""

import shlex
from collections.abc import Callable
from typing import TypeVar

from relayd.common.parsing import decode_json
from relayd.links.remote import RemoteHost
from relayd.links.ssh_session import REPLY_MARKER
from relayd.store.node import Node
from relayd_auth.errors import RelaydError
from relayd_sync.transport.dials import Dial, saved_dials
from relayd_sync.transport.login_limit import LoginLimiter

T = TypeVar("T")


def ssh_dials(node: Node) -> dict[bytes, Dial]:
    return {dial.peer: dial for dial in saved_dials(node) if dial.destination}


def host_of(node: Node, dial: Dial, show: Callable[[str], None]) -> RemoteHost:
    assert dial.destination
    return RemoteHost(dial.destination, shlex.join(dial.ssh), dial.relayd, LoginLimiter(node), show)


def output_of(host: RemoteHost, command: str, timeout_s: float | None = None) -> str:
    """What a command prints there, as one line. It has failed only if it prints nothing."""
    script = (
        f'said=$({command} </dev/null); code=$?; [ -n "$said" ] || exit $((code ? code : 1));'
        f" printf '\\n{REPLY_MARKER}'; printf %s \"$said\" | tr -d '\\n'; echo"
    )
    return host.ask("sh -s", script.encode(), timeout_s)


def json_of(host: RemoteHost, command: str, kind: type[T], timeout_s: float | None = None) -> T:
    try:
        return decode_json(output_of(host, f"{command} --json", timeout_s), kind)
    except ValueError as error:
        raise RelaydError(
            f"The answer of {host.destination} cannot be read: {error}.",
            f"Run `{command}` there, to see what it says.",
        ) from None
