"""The far side of `peer add`. Its requests come through the owner's SSH login, and are trusted."""

import os

import msgspec

from relayd.daemon import lifecycle
from relayd.node import Node
from relayd.teams import membership
from relayd.teams.directory import team_names


class Introduce(msgspec.Struct, tag="introduce"):
    name: str | None = None
    taken: list[str] = []  # names that a node with no team yet gives up, for `spare_name`
    spare_name: str | None = None


class Admit(msgspec.Struct, tag="admit"):
    team: bytes
    key: bytes
    name: str


class Expect(msgspec.Struct, tag="expect"):
    team: bytes
    team_name: str
    inviter: bytes


class Authorise(msgspec.Struct, tag="authorise"):
    public_key: str
    command: str


Request = Introduce | Admit | Expect | Authorise


class Description(msgspec.Struct):
    key: bytes
    name: str
    teams: dict[bytes, str]


class Answer(msgspec.Struct):
    node: Description | None = None
    status: int = 200
    cause: str = ""
    next_step: str = ""


def carry_out(node: Node, request: Request) -> Description:
    match request:
        case Introduce():
            if request.name:
                membership.name_node(node, request.name)
            elif request.spare_name and node.name in request.taken and not team_names(node):
                membership.name_node(node, request.spare_name)
            lifecycle.start(node)
        case Admit():
            membership.admit(node, request.team, request.key, request.name)
        case Expect():
            membership.expect_team(node, request.team, request.team_name, request.inviter)
        case Authorise():
            _authorise(request)
    return Description(node.me, node.name, team_names(node))


def _authorise(request: Authorise) -> None:
    command = request.command.replace('"', '\\"')
    line = f'restrict,command="{command}" {request.public_key}\n'.encode()
    folder = os.path.expanduser("~/.ssh")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    path = os.path.join(folder, "authorized_keys")
    with open(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "r+b") as file:
        present = file.read()
        if line not in present:
            file.write(line if not present or present.endswith(b"\n") else b"\n" + line)
