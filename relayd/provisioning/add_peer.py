"""This module introduces two machines, proves the link, and only then admits one to the team."""

import os
from collections.abc import Callable

import msgspec

from relayd.access import membership
from relayd.common.names import fold, make_name, resolve_name
from relayd.common.parsing import decode_json
from relayd.links.connect import check_connection, is_up
from relayd.links.remote import RemoteHost
from relayd.provisioning import pairing
from relayd.provisioning.link_key import link_key_file, public_link_key
from relayd.provisioning.pairing import NodeDescription
from relayd.seats.caller import Caller
from relayd.store.node import Node
from relayd.teams.directory import find_team, team_by_id, team_names
from relayd.teams.known_nodes import known_nodes
from relayd_auth.errors import BadInput, NotFound, Refused, RelaydError, error_for_status
from relayd_sync.replication.frames import CAPABILITY
from relayd_sync.replication.old_peers import require_able_to_join
from relayd_sync.transport.carriers import NO_AGENT
from relayd_sync.transport.dials import Dial, save_dial
from relayd_sync.transport.failures import JUMP_KEY, JumpRefused, LoginRefused

# For the jump hosts of a proof: a service has neither the user's open connections nor their agent.
_NO_SHARED_CONNECTION = ("ControlPath=none",)
_NO_SHARED_CONNECTION_OR_AGENT = (*_NO_SHARED_CONNECTION, NO_AGENT)


class AddedPeer(msgspec.Struct):
    far: NodeDescription
    team: bytes
    needs_agent: str | None  # why the link depends on an SSH agent


def introduce(
    node: Node, remote: RemoteHost, name: str | None, *, interactive_path: bool
) -> NodeDescription:
    """Make the other node if it is new, and start its daemon."""
    taken = [node.name, *known_nodes(node).values()]
    spare = make_name(remote.destination.rpartition("@")[2], "node")
    request = pairing.IntroduceRequest(
        name, taken, None if spare in taken else spare, interactive_path
    )
    far = ask_node(remote, request)
    if far.key == node.me:
        raise BadInput(
            f"{remote.destination} is this same node, or a copy of its home.",
            "Name another machine, or give that one a RELAYD_HOME of its own.",
        )
    return far


def add_peer(
    node: Node,
    remote: RemoteHost,
    caller: Caller,
    far: NodeDescription,
    *,
    dedicated_key: bool,
    offer_key: Callable[[], bool],
    provision: Callable[[bytes, str], Callable[[], None]],
    left: list[str],
) -> AddedPeer:
    """`offer_key` asks the user, when the link would depend on a prompt or an SSH agent.

    `provision` checks the set-up for a team, and returns what applies it. `left` gains what a
    failure would leave on that machine.
    """
    team = _choose_team(node, far, caller.team, caller.cwd)
    ours = team in team_names(node)
    if ours and far.key not in team_by_id(node, team).members and team not in far.teams:
        membership.require_admin(team_by_id(node, team))
        require_able_to_join(node, team, far.capability, far.name)
    apply = provision(team, (far.teams | team_names(node))[team])
    dial, needs_agent = _tested_dial(node, remote, far.key, dedicated_key, offer_key, left)
    apply()
    if ours and node.me in (held := team_by_id(node, team)).roster:
        if team not in far.teams or held.require_membership().role != "member":
            membership.admit(node, team, far.key, far.name)
        ask_node(remote, pairing.ExpectTeamRequest(team, held.name, node.me))
    else:
        ask_node(remote, pairing.AdmitRequest(team, node.me, node.name, CAPABILITY))
        membership.record_pending_team(node, team, far.teams[team], far.key)
    save_dial(node, dial)
    return AddedPeer(far, team, needs_agent)


def ask_node(
    remote: RemoteHost, request: pairing.PairingRequest, timeout_s: float | None = None
) -> NodeDescription:
    line = remote.ask(f"{remote.relayd} pair", msgspec.json.encode(request), timeout_s=timeout_s)
    try:
        answer = decode_json(line, pairing.PairingReply)
    except ValueError as error:
        raise RelaydError(
            f"The answer of {remote.destination} cannot be read: {error}.",
            "Check that --remote-relayd runs relayd, and upgrade the older side.",
        ) from None
    if answer.node is None:
        kind = error_for_status(answer.status)
        raise kind(f"On {remote.destination}: {answer.cause}", answer.next_step)
    return answer.node


def _choose_team(node: Node, far: NodeDescription, name: str | None, cwd: str | None) -> bytes:
    ours = team_names(node)
    if not ours and not far.teams:
        raise NotFound(
            f"Neither this node nor {far.name} has a team.",
            "Run `relayd team create NAME`, then this again.",
        )
    if name and fold(name) not in ours.values():
        return resolve_name(
            far.teams | ours, name, "team", "`relayd team list` shows each side's teams."
        )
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


def _tested_dial(
    node: Node,
    remote: RemoteHost,
    peer: bytes,
    dedicated_key: bool,
    offer_key: Callable[[], bool],
    left: list[str],
) -> tuple[Dial, str | None]:
    """The dial, and why it works only through an SSH agent, if so."""
    if not dedicated_key:
        dial = remote.dial(peer)
        try:
            # With an agent at hand, a link that is up may be using it.
            if "SSH_AUTH_SOCK" in os.environ or not is_up(node, dial):
                check_connection(
                    node, remote.dial(peer, agent=False), _NO_SHARED_CONNECTION_OR_AGENT
                )
            return dial, None
        except JumpRefused as refusal:  # which a dedicated key would not help
            _check_with_agent(node, dial, refusal.next_step)
            return dial, f"the jump host needs it. {JUMP_KEY}"
        except LoginRefused:
            if not offer_key():
                step = "Run this again with --dedicated-key, for a key that can only carry mail."
                _check_with_agent(node, dial, step)
                return dial, "--dedicated-key removes that need."
    ask_node(remote, pairing.AuthoriseKeyRequest(public_link_key(node), f"{remote.relayd} tunnel"))
    left.append("a line in authorized_keys that can only carry mail")
    dial = remote.dial(peer, key_file=link_key_file(node))
    if not is_up(node, dial):
        check_connection(node, dial, _NO_SHARED_CONNECTION_OR_AGENT)
    return dial, None


def _check_with_agent(node: Node, dial: Dial, step: str) -> None:
    try:
        check_connection(node, dial, _NO_SHARED_CONNECTION)
    except LoginRefused as error:
        raise Refused(
            f"ssh {dial.destination} does not work unattended: {error.cause}",
            error.next_step if isinstance(error, JumpRefused) else step,
        ) from None
