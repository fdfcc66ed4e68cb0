"""This module runs `peer upgrade`: it brings one node, or each in turn, to this build."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Literal

import msgspec

import relayd
from relayd.common.parsing import decode_json
from relayd.daemon import lifecycle
from relayd.links.installer import Installer
from relayd.links.link_status import dialled_links
from relayd.links.logins import host_of, json_of, output_of, ssh_dials
from relayd.links.remote import RemoteHost
from relayd.seats.caller import Caller, refuse_agents
from relayd.status.fleet_doctor import other_members
from relayd.status.model import NodeStatus
from relayd.store.node import Node
from relayd.system.clock import wait_until
from relayd.teams.known_nodes import find_peer
from relayd.upgrades.steps import StepReply, StepRequest
from relayd_auth.errors import BadInput, NotFound, Refused, RelaydError
from relayd_sync.links.report import read_report
from relayd_sync.transport.dials import Dial, save_dial

_STORE_TIMEOUT_S = 3600  # A backup, a migration and a rebuild each read the whole store.
_LINK_TIMEOUT_S = 75  # The limit on logins may hold the link back.


class UpgradeOutcome(msgspec.Struct):
    """This is what became of one node."""

    node: str
    state: Literal["upgraded", "current", "skipped", "rolled_back", "failed"] = "failed"
    previous: str | None = None  # the version that it ran
    version: str | None = None
    backup: str | None = None  # a path on that machine
    error: str | None = None
    next_step: str | None = None
    notes: list[str] = []


class _FarIdentity(msgspec.Struct):
    key: str
    home: str


class _FarBackup(msgspec.Struct):
    file: str


def upgrade_nodes(
    node: Node, caller: Caller, name: str | None, show: Callable[[str], None]
) -> Iterator[UpgradeOutcome]:
    """With no name, this upgrades every other node. One that fails does not stop the rest."""
    refuse_agents(node, caller, "upgrade a machine")
    members, dials = other_members(node), ssh_dials(node)
    if name is not None:
        if name.lower() == node.name.lower() and all(m.name != name for m in members.values()):
            raise BadInput(f"{name} is this node.", "Install relayd here, and run `relayd up`.")
        if (key := find_peer(node, name)) not in members:
            raise NotFound(f"{name} is no longer a member.", "`relayd status` lists the nodes.")
        members = {key: members[key]}
    if members.keys() & dials.keys():
        lifecycle.start(node)  # which checks the links
    for key, member in members.items():
        outcome = UpgradeOutcome(member.name, previous=member.version, version=member.version)
        try:
            if key in dials:
                _upgrade(node, dials[key], outcome, show)
            else:
                _skip(member, outcome, was_named=name is not None)
        except RelaydError as error:
            outcome.error, outcome.next_step = error.cause, error.next_step
        yield outcome


def _skip(member: NodeStatus, outcome: UpgradeOutcome, *, was_named: bool) -> None:
    """This is a failure only if the node was asked for, or is known to be behind."""
    outcome.state = "skipped"
    cause = "This node has no SSH link of its own to it, and a peer cannot install anything."
    where = member.via or "a machine that dials it"
    step = (
        "Run `relayd peer add HOST` here and then this again, or run "
        f"`relayd peer upgrade {member.name}` on {where}. Or install this release there, and run "
        "`relayd up`."
    )
    if was_named or (member.version and _release(member.version) < _release(relayd.__version__)):
        raise Refused(cause, step)
    outcome.notes = [cause, step]


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)[:3]]


def _upgrade(node: Node, dial: Dial, outcome: UpgradeOutcome, show: Callable[[str], None]) -> None:
    with closing(host_of(node, dial, show)) as host:
        old = host.relayd
        outcome.previous = outcome.version = output_of(host, f"{old} --version").split()[-1]
        if _release(outcome.previous) > _release(relayd.__version__):
            raise Refused(
                f"It runs relayd {outcome.previous}, which is newer than {relayd.__version__}.",
                "Upgrade this machine first. Nothing was changed there.",
            )
        far = json_of(host, f"{old} init", _FarIdentity)
        if far.key != dial.peer.hex():
            raise Refused(
                f"{host.destination} now has another node, so nothing was changed.",
                f"Run `relayd peer add {host.destination}` to add that one.",
            )
        installer = Installer(host, show)
        request = StepRequest("inspect", far.home, dial.peer, old, outcome.previous)
        was_current = installer.is_current
        try:
            found = _step(host, installer.relayd if was_current else installer.stage(), request)
            if found.error:
                raise RelaydError(found.error, found.next_step)
            if not (is_done := was_current and found.is_running):
                made = json_of(host, f"{old} backup", _FarBackup, _STORE_TIMEOUT_S)
                outcome.backup = request.backup = made.file
        except RelaydError:
            with suppress(RelaydError):  # The first failure is the one to tell.
                installer.undo()
            raise
        request.step, request.old_commands = "start", found.old_commands
        outcome.notes = list(found.notes)  # These hold even if it goes back.
        started = found if is_done else _switch(host, installer, request, outcome)
    was_only_down = was_current and found.is_down and found.link_leads_here
    outcome.state = "current" if is_done or was_only_down else "upgraded"
    outcome.version = relayd.__version__
    outcome.notes += started.notes
    outcome.notes += ["Its daemon was down, and was started."] * was_only_down
    if not started.link_leads_here:
        prefix = "" if found.is_default_home else f"env RELAYD_HOME={shlex.quote(far.home)} "
        command = prefix + installer.relayd
        via = (*dial.via[:-1], f"{command} tunnel")
        save_dial(node, msgspec.structs.replace(dial, via=via, relayd=command))
    _check_link(node, dial.peer, outcome.node)


def _step(host: RemoteHost, command: str, request: StepRequest) -> StepReply:
    line = host.ask(f"{command} upgrade-step", msgspec.json.encode(request), _STORE_TIMEOUT_S)
    return decode_json(line, StepReply)


def _switch(
    host: RemoteHost, installer: Installer, request: StepRequest, outcome: UpgradeOutcome
) -> StepReply:
    try:
        installer.switch()
        reply = _step(host, installer.relayd, request)
        if reply.can_go_back:
            installer.undo()
            if reply.needs_rebuild:
                output_of(host, f"{request.command_line} rebuild", _STORE_TIMEOUT_S)
            output_of(host, f"{request.command_line} up")
        elif reply.error:
            raise RelaydError(reply.error, reply.next_step)
    except RelaydError as error:
        raise RelaydError(
            f"The upgrade stopped part-way, and its daemon may be down: {error.cause}",
            f"{error.next_step}\nThen run `relayd peer upgrade {outcome.node}` again.".strip(),
        ) from None
    if reply.error:
        outcome.state = "rolled_back"
        raise RelaydError(
            f"The new daemon failed: {reply.error}",
            f"It runs {outcome.previous} as before, with all its mail. Fix that, and try again.",
        )
    return reply


def _check_link(node: Node, peer: bytes, name: str) -> None:
    def is_back() -> bool:
        report = read_report(node.home.link_report)
        versions = {each[peer].version for each in report.contacts.values() if peer in each}
        is_up = any(x.dialled and (x.peer, x.state) == (peer, "up") for x in report.links)
        return is_up and versions <= {relayd.__version__, None, ""}

    if not wait_until(is_back, _LINK_TIMEOUT_S):
        link = next(link for link in dialled_links(node) if link.peer == name)
        raise RelaydError(
            f"Its daemon runs, but the link has not come back: {link.error or link.state}",
            link.next_step or "It keeps trying; see `relayd status`.",
        )
