"""This module runs the far side of `peer add`.

Its requests come through the owner's SSH login, and are trusted.
"""

import os
from pathlib import Path
from typing import cast

import msgspec

from relayd.access import membership
from relayd.common.parsing import decode_json
from relayd.control.owner_environment import owner_environment
from relayd.daemon import lifecycle
from relayd.daemon.record import running_daemon
from relayd.provisioning.far_setup import ProvisionReport, ProvisionRequest, provision
from relayd.provisioning.link_key import public_link_key
from relayd.provisioning.server_dial import DialServerRequest, dial_server
from relayd.seats.caller import Caller, refuse_agents
from relayd.store.node import Node
from relayd.teams.directory import team_names
from relayd_auth.errors import BadInput
from relayd_auth.files import write_atomically
from relayd_sync.links.report import read_report
from relayd_sync.replication.frames import CAPABILITY
from relayd_sync.replication.old_peers import require_able_to_join
from relayd_sync.transport.dials import saved_dials

_AUTHORIZED_KEYS = "~/.ssh/authorized_keys"


class IntroduceRequest(msgspec.Struct, tag="introduce"):
    name: str | None = None
    taken: list[str] = []  # names that a node with no team yet gives up, for `spare_name`
    spare_name: str | None = None
    interactive_path: bool = False  # for a daemon that this starts


class AdmitRequest(msgspec.Struct, tag="admit"):
    team: bytes
    key: bytes
    name: str
    capability: int = 1


class ExpectTeamRequest(msgspec.Struct, tag="expect"):
    team: bytes
    team_name: str
    inviter: bytes


class AuthoriseKeyRequest(msgspec.Struct, tag="authorise"):
    public_key: str
    command: str


class WithdrawKeyRequest(msgspec.Struct, tag="withdraw"):
    public_key: str
    command: str


PairingRequest = (
    IntroduceRequest
    | AdmitRequest
    | ExpectTeamRequest
    | AuthoriseKeyRequest
    | WithdrawKeyRequest
    | ProvisionRequest
    | DialServerRequest
)


class NodeDescription(msgspec.Struct):
    key: bytes
    name: str
    teams: dict[bytes, str]
    capability: int = 1
    link_key: str | None = None  # A node of format 1 gives none of the rest.
    linked: list[bytes] = []
    key_is_new: bool | None = None
    provisioned: ProvisionReport = msgspec.field(default_factory=ProvisionReport)


class PairingReply(msgspec.Struct):
    node: NodeDescription | None = None
    status: int = 200
    cause: str = ""
    next_step: str = ""


def parse_request(content: bytes) -> PairingRequest:
    try:
        return decode_json(content, cast(type[PairingRequest], PairingRequest))
    except ValueError as error:
        raise BadInput(
            f"The request cannot be read: {error}.",
            "`relayd peer add` runs this command. If it did, upgrade the older side.",
        ) from None


def handle_request(node: Node, request: PairingRequest, caller: Caller) -> NodeDescription:
    refuse_agents(node, caller, "add a machine")
    key_is_new, provisioned = None, ProvisionReport()
    match request:
        case IntroduceRequest():
            if request.name:
                membership.name_new_node(node, request.name)
            elif request.spare_name and node.name in request.taken and not team_names(node):
                membership.name_new_node(node, request.spare_name)
            if request.interactive_path:
                os.environ["PATH"] = owner_environment(node.home).variables["PATH"]
            lifecycle.start(node)
        case AdmitRequest():
            if request.team not in node.shared_with(request.key):
                require_able_to_join(node, request.team, request.capability, request.name)
            membership.admit(node, request.team, request.key, request.name)
        case ExpectTeamRequest():
            membership.record_pending_team(node, request.team, request.team_name, request.inviter)
        case AuthoriseKeyRequest():
            key_is_new = _authorise(request)
        case WithdrawKeyRequest():
            _withdraw(request)
        case ProvisionRequest():
            provisioned = provision(node, request)
        case DialServerRequest():
            dial_server(node, request)
    return NodeDescription(
        node.me,
        node.name,
        team_names(node),
        CAPABILITY,
        link_key=public_link_key(node),
        linked=_linked(node),
        key_is_new=key_is_new,
        provisioned=provisioned,
    )


def _linked(node: Node) -> list[bytes]:
    """The nodes that have a link up with this one, or that it dials and has not been refused by."""
    links = read_report(node.home.link_report).links if running_daemon(node.home) else []
    dialled = {dial.peer for dial in saved_dials(node)}
    dialled -= {link.peer for link in links if link.state == "refused"}
    return sorted(dialled | {link.peer for link in links if link.state == "up"})


def _key_line(request: AuthoriseKeyRequest | WithdrawKeyRequest) -> bytes:
    command = request.command.replace('"', '\\"')
    return f'restrict,command="{command}" {request.public_key}\n'.encode()


def _authorise(request: AuthoriseKeyRequest) -> bool:
    """Return whether the line is new."""
    line, path = _key_line(request), os.path.expanduser(_AUTHORIZED_KEYS)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "r+b") as file:
        present = file.read()
        if line not in present:
            file.write(line if not present or present.endswith(b"\n") else b"\n" + line)
    return line not in present


def _withdraw(request: WithdrawKeyRequest) -> None:
    path = Path(_AUTHORIZED_KEYS).expanduser().resolve()
    kept = path.read_bytes().replace(_key_line(request), b"")
    write_atomically(str(path), kept, mode=path.stat().st_mode & 0o777)
