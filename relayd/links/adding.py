"""`peer add`: introduce two machines, prove the link, and only then admit one to the team."""

import hashlib
import os
from collections.abc import Callable

import msgspec
from cryptography.hazmat.primitives import serialization

from relayd.links import pairing
from relayd.links.dialling import prove
from relayd.links.pairing import Description
from relayd.links.peers import known_nodes
from relayd.links.remote import Remote
from relayd.names import fold, make_name, pick
from relayd.node import Node
from relayd.teams import membership
from relayd.teams.directory import find_team, team_by_id, team_names
from relayd_auth.errors import BadInput, NotFound, Refused, error_for_status
from relayd_auth.files import write_atomically
from relayd_auth.keys import SigningKey
from relayd_sync.dials import Dial, save_dial


class Added(msgspec.Struct):
    peer: bytes
    team: bytes
    needs_agent: bool


def add_peer(
    node: Node,
    remote: Remote,
    *,
    team_name: str | None,
    cwd: str | None,
    name: str | None,
    dedicated_key: bool,
    offer_key: Callable[[], bool],
) -> Added:
    """`offer_key` asks the user, when the link would depend on a prompt or an SSH agent."""
    taken = [node.name, *known_nodes(node).values()]
    spare = make_name(remote.destination.rpartition("@")[2], "node")
    far = _ask(remote, pairing.Introduce(name, taken, None if spare in taken else spare))
    if far.key == node.me:
        raise BadInput(
            f"{remote.destination} is this very node, or a copy of its home.",
            "Name another machine, or give that one a RELAYD_HOME of its own.",
        )
    team = _choose_team(node, far, team_name, cwd)
    ours = team in team_names(node)
    if ours and far.key not in team_by_id(node, team).members and team not in far.teams:
        membership.require_admin(team_by_id(node, team))
    dial, needs_agent = _proven_dial(node, remote, far.key, dedicated_key, offer_key)
    if ours and node.me in (held := team_by_id(node, team)).roster:
        if team not in far.teams or held.require_membership().role != "member":
            membership.admit(node, team, far.key, far.name)
        _ask(remote, pairing.Expect(team, held.name, node.me))
    else:
        _ask(remote, pairing.Admit(team, node.me, node.name))
        membership.expect_team(node, team, far.teams[team], far.key)
    save_dial(node, dial)
    return Added(far.key, team, needs_agent)


def _ask(remote: Remote, request: pairing.Request) -> Description:
    line = remote.ask(f"{remote.relayd} pair", msgspec.json.encode(request))
    answer = msgspec.json.decode(line, type=pairing.Answer)
    if answer.node is None:
        kind = error_for_status(answer.status)
        raise kind(f"On {remote.destination}: {answer.cause}", answer.next_step)
    return answer.node


def _choose_team(node: Node, far: Description, name: str | None, cwd: str | None) -> bytes:
    ours = team_names(node)
    if not ours and not far.teams:
        raise NotFound(
            f"Neither this node nor {far.name} has a team.",
            "Run `relayd team create NAME`, then this again.",
        )
    if name and fold(name) not in ours.values():
        return pick(far.teams | ours, name, "team", "`relayd team list` shows each side's teams.")
    if not ours:
        if len(far.teams) > 1:
            listed = ", ".join(far.teams.values())
            raise BadInput(f"{far.name} is in several teams: {listed}.", "Name one with --team.")
        return next(iter(far.teams))
    try:
        team = find_team(node, name, cwd).id
    except BadInput:
        if name or not (shared := sorted(ours.keys() & far.teams.keys())):
            raise
        return shared[0]  # only the link is missing
    if team not in far.teams and ours[team] in far.teams.values():
        raise Refused(
            f"This node and {far.name} each created a team called {ours[team]}, and two teams "
            "cannot be merged.",
            f"Run `relayd team rename {ours[team]} old` on the side whose team you do not want, "
            f"then this again with --team {ours[team]}.",
        )
    return team


def _proven_dial(
    node: Node, remote: Remote, peer: bytes, dedicated_key: bool, offer_key: Callable[[], bool]
) -> tuple[Dial, bool]:
    """The dial, and whether it works only through an SSH agent."""
    if not dedicated_key:
        try:
            prove(node, remote.dial(peer, agent=False))
            return remote.dial(peer), False
        except Refused:
            if not offer_key():
                try:
                    prove(node, remote.dial(peer))
                except Refused as error:
                    raise Refused(
                        f"ssh {remote.destination} does not work unattended: {error.cause}",
                        "Run this again with --dedicated-key, for a key that can only carry mail.",
                    ) from None
                return remote.dial(peer), True
    key_file, public = _link_key(node)
    _ask(remote, pairing.Authorise(public, f"{remote.relayd} tunnel"))
    dial = remote.dial(peer, key_file=key_file)
    prove(node, dial)
    return dial, False


def _link_key(node: Node) -> tuple[str, str]:
    """Derived from the node's key, so that a restored home has the same one."""
    private = SigningKey(hashlib.sha256(b"relayd ssh login\0" + node.key.seed).digest()).private
    path = node.home / "ssh_key"
    if not os.path.exists(path):
        encoding, layout = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
        plain = serialization.NoEncryption()
        write_atomically(path, private.private_bytes(encoding, layout, plain))
    public = private.public_key().public_bytes(
        serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    )
    return path, f"{public.decode()} relayd-{node.me.hex()[:12]}"
