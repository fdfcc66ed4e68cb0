"""This module makes this server dial another, with the address and host keys that it is given."""

import shlex
from contextlib import ExitStack
from pathlib import Path

import msgspec

from relayd.common.names import short_id
from relayd.links.connect import check_connection, is_up
from relayd.links.remote import RemoteHost
from relayd.provisioning.link_key import link_key_file
from relayd.store.node import Node
from relayd.system.clock import wait_until
from relayd_auth.errors import Unreachable
from relayd_auth.files import write_atomically
from relayd_sync.transport.dials import forget_dial, save_dial, saved_dials
from relayd_sync.transport.login_limit import LoginLimiter
from relayd_sync.transport.openssh import ssh_options

_LINK_UP_S = 20.0


class DialServerRequest(msgspec.Struct, tag="dial", kw_only=True):
    peer: bytes
    user: str
    host: str
    port: str
    alias: str  # the name that `known_hosts` has it under
    known_hosts: str
    relayd: str


def dial_server(node: Node, request: DialServerRequest) -> None:
    """Keep the link only if it comes up."""
    known = Path(node.home / f"known_hosts-{short_id(request.peer)}")
    escaped = str(known).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    # This account's own SSH settings know nothing of that server, so they are left out.
    settings = ssh_options(
        f'UserKnownHostsFile="{escaped}"',
        f"HostKeyAlias={request.alias}",
        *("GlobalKnownHostsFile=none", "StrictHostKeyChecking=yes", "UpdateHostKeys=no"),
    )
    ssh = shlex.join(["ssh", "-F", "/dev/null", "-p", request.port, *settings])
    destination = f"{request.user}@{request.host}"
    host = RemoteHost(destination, ssh, request.relayd, LoginLimiter(node), lambda _: None)
    dial = host.dial(request.peer, key_file=link_key_file(node))
    # A person's `attach` from here needs their own keys and settings.
    dial = msgspec.structs.replace(dial, ssh=(host.ssh[0], "-p", request.port))
    earlier = next((each for each in saved_dials(node) if each.peer == dial.peer), None)
    write_atomically(str(known), request.known_hosts.encode())
    with ExitStack() as undo:
        if earlier is None:
            undo.callback(known.unlink)
        check_connection(node, dial)
        save_dial(node, dial)
        undo.callback(lambda: save_dial(node, earlier) if earlier else forget_dial(node, dial.peer))
        if not wait_until(lambda: is_up(node, dial), _LINK_UP_S):
            raise Unreachable(f"The login to {destination} works, but the link did not come up.")
        undo.pop_all()
