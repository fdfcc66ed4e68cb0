"""This module links two servers that this node dials, so that their mail does not depend on it."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from contextlib import closing, suppress

from relayd.links.remote import RemoteHost
from relayd.provisioning import pairing
from relayd.provisioning.add_peer import ask_node
from relayd.provisioning.server_dial import DialServerRequest
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.errors import NotFound, RelaydError
from relayd_sync.transport.dials import Dial, saved_dials
from relayd_sync.transport.login_limit import LoginLimiter
from relayd_sync.transport.openssh import resolved_settings


def unlinked_servers(node: Node, team: bytes, new: pairing.NodeDescription) -> list[Dial]:
    """The team's other machines that this node reaches over SSH, and the new one does not."""
    if new.link_key is None:  # It runs format 1.
        return []
    others = set(team_by_id(node, team).members) - {new.key, *new.linked}
    return [dial for dial in saved_dials(node) if dial.destination and dial.peer in others]


def link_servers(node: Node, new: RemoteHost, dial: Dial, show: Callable[[str], None]) -> None:
    """The new server dials the other if it can, and else is dialled by it."""
    logins = LoginLimiter(node)
    old = RemoteHost(dial.destination or "", shlex.join(dial.ssh), dial.relayd, logins, show)
    with closing(old):
        ends = [(host, ask_node(host, pairing.IntroduceRequest())) for host in (new, old)]
        if ends[1][1].key != dial.peer:
            raise NotFound(f"{old.destination} is now another node.")
        if ends[0][1].key in ends[1][1].linked:
            return None
        causes = []
        for (source, dialler), (target, dialled) in (ends, ends[::-1]):
            try:
                if dialler.link_key:
                    return _dial(source, dialler.link_key, target, dialled.key)
            except RelaydError as error:
                causes.append(error.cause)
        raise RelaydError(" ".join(causes))


def _dial(source: RemoteHost, public_key: str, target: RemoteHost, peer: bytes) -> None:
    request, tunnel = _route_to(target, peer), f"{target.relayd} tunnel"
    added = ask_node(target, pairing.AuthoriseKeyRequest(public_key, tunnel)).key_is_new
    try:
        ask_node(source, request)
    except RelaydError as error:
        if added is not False:
            with suppress(RelaydError):
                ask_node(target, pairing.WithdrawKeyRequest(public_key, tunnel))
                added = False
        left = (
            f" A key that can only carry mail is left in authorized_keys on {target.destination}."
        )
        raise error.with_cause(error.cause + left * (added is not False)) from None


def _route_to(host: RemoteHost, peer: bytes) -> DialServerRequest:
    """Only host keys that this account already trusts are passed on."""
    settings: dict[str, str] = {}
    with suppress(OSError, subprocess.SubprocessError):
        settings = resolved_settings(host.ssh, host.destination)
    name, port = settings.get("hostname", ""), settings.get("port", "22")
    alias = settings.get("hostkeyalias")
    listed_as = alias or (name if port == "22" else f"[{name}]:{port}")
    lines = []
    files = " ".join(settings.get(f"{kind}knownhostsfile", "") for kind in ("user", "global"))
    for file in files.split() if name and shutil.which("ssh-keygen") else ():
        search = ["ssh-keygen", "-F", listed_as, "-f", os.path.expanduser(file)]
        found = subprocess.run(search, capture_output=True, errors="replace", check=False).stdout
        for words in map(str.split, found.splitlines()):
            if words and not words[0].startswith("#"):
                marker = [words.pop(0)] if words[0].startswith("@") else []
                lines.append(" ".join([*marker, alias or name, *words[1:3]]) + "\n")
    if not lines:
        raise NotFound(f"Your known_hosts has no key of {host.destination} to pass on.")
    return DialServerRequest(
        peer=peer,
        user=settings["user"],
        host=name,
        port=port,
        alias=alias or name,
        known_hosts="".join(lines),
        relayd=host.relayd,
    )
