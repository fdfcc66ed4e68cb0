"""This module lists what a person on this machine may answer, and takes their answers."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

import msgspec

from relayd.common.names import require_unique
from relayd.common.text import join_words
from relayd.control.actions import Answer, Approve, Result, Verdict, WireRequest
from relayd.control.approval_sharing import ApprovalSharing, TeamNode
from relayd.control.approvals import Approval, GivenAnswer, not_waiting, require_may_answer
from relayd.control.local_approvals import LocalApprovals, already_settled
from relayd.daemon.runtime import Runtime
from relayd.seats.caller import Caller, is_agent, is_person, require_person, user_name
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd.teams.directory import all_teams, team_by_id
from relayd.teams.node_reports import read_node_reports
from relayd_auth.errors import NotFound, Refused, RelaydError
from relayd_sync.storage.async_store import Notifier

_ANSWER_TIMEOUT_S = 10.0
_ARRIVAL_S = 1.0  # An id that was just printed on another machine may still be on its way.

# It takes a team and node, that node's name, and the request.
SendAnswer = Callable[[TeamNode, str, WireRequest], Awaitable[Result]]


class _ListedApproval(NamedTuple):
    where: TeamNode
    approval: Approval
    is_ours: bool  # The person here may see its text, and answer it.
    own_name: str = ""  # The team knows this node by this name.


class ApprovalList:
    """This is the one list of this machine's and other machines' requests and prompts."""

    def __init__(self, runtime: Runtime, local: LocalApprovals, send: SendAnswer) -> None:
        self.changed = Notifier()
        self._runtime, self._local, self._send = runtime, local, send
        self._me = runtime.store.key.public
        self._sharing = ApprovalSharing(runtime, local)
        self._listed: list[_ListedApproval] = []
        self._lock, sources = asyncio.Lock(), Notifier()
        for source in (local, self._sharing):
            source.changed.listeners.add(sources.notify)
        runtime.jobs.start("listing approvals", self.refresh, on=sources)
        stored = runtime.store.changed
        runtime.jobs.start("naming approvals", self._follow_renames, on=stored, gather_s=0.2)

    def waiting(self) -> list[Approval]:
        """These hold secret text, so they are only for a person."""
        return [each.approval for each in self._listed if each.is_ours]

    def elsewhere(self) -> list[Approval]:
        """These wait on machines that do not name this person, and so have no text."""
        return [each.approval for each in self._listed if not each.is_ours]

    async def refresh(self) -> None:
        async with self._lock:
            found = [
                _ListedApproval((team, self._me), held, True)
                for team, held in self._local.waiting()
            ]
            for where, shared in self._sharing.lists.items():
                found += [_ListedApproval(where, held, True) for held in shared.yours]
                found += [_ListedApproval(where, held, False) for held in shared.others]
            listed = await self._runtime.store.read(partial(_named, found)) if found else []
            if listed != self._listed:
                self._listed = listed
                self.changed.notify()

    async def _follow_renames(self) -> None:
        if self._listed:
            await self.refresh()

    async def shown_to(self, caller: Caller) -> list[Approval]:
        """An agent sees only this machine's control requests."""
        for_agent = await self._runtime.store.read(lambda node: is_agent(node, caller))
        await self.refresh()
        if for_agent:
            return [each.approval for each in self._listed if self._is_local_request(each)]
        return self.waiting()

    async def wait_for_first_list(self) -> None:
        """Just after a start, an empty list may mean only that no other node has been heard yet."""
        until, store = self._runtime.connecting_until, self._runtime.store
        if time.monotonic() < until and await store.read(_has_other_members):
            while not self._listed and time.monotonic() < until:
                await self.changed.wait(self.changed.count, until - time.monotonic())

    async def find(self, caller: Caller, prefix: str, verdict: Verdict) -> Approval:
        """Return the one that the caller is about to answer, or say why they cannot."""
        return (await self._find(caller, prefix, verdict)).approval

    async def answer(self, caller: Caller, given: GivenAnswer) -> Approval:
        found = await self._find(caller, given.id, given.verdict)
        held, person = found.approval, user_name()
        action = Approve if held.kind == "approval" else Answer
        answer = action(held.id, given.digest or held.digest, given.verdict, given.text)
        answer.check()
        if self._is_local_request(found):  # The request's own audit entries say who answered.
            by_person = await self._runtime.store.read(lambda node: is_person(node, caller))
            by = f"{person}@{held.node}" if by_person else f"a script on {held.node}"
            await self._local.settle(found.where[0], held.target, answer, by)
        else:
            request = WireRequest(person + PERSON_SUFFIX, held.target, 0, _ANSWER_TIMEOUT_S, answer)
            await self._send(found.where, held.node, request)
        await self.refresh()
        return held

    def _is_local_request(self, listed: _ListedApproval) -> bool:
        return listed.where[1] == self._me and listed.approval.kind == "approval"

    async def _find(self, caller: Caller, prefix: str, verdict: Verdict) -> _ListedApproval:
        store, prefix = self._runtime.store, prefix.strip().lower()
        await store.read(lambda node: require_may_answer(node, caller, approved=verdict != "deny"))
        is_alone = not any(self._runtime.engine.core.routes.values())
        arrives_by = time.monotonic() + (0 if is_alone else _ARRIVAL_S)
        give_up = max(arrives_by, self._runtime.connecting_until)
        while True:
            await self.refresh()
            matches = [e for e in self._listed if prefix and e.approval.id.startswith(prefix)]
            if not matches:
                self._refuse_settled(prefix)
            if any(each.is_ours for each in matches) or time.monotonic() >= give_up:
                break
            await self.changed.wait(self.changed.count, give_up - time.monotonic())
        if not matches:
            reachable = {
                team: set(nodes) for team, nodes in self._runtime.engine.core.routes.items()
            }
            raise await store.read(partial(_why_missing, prefix, reachable))
        found = require_unique(matches, "request", prefix, not_waiting(prefix))
        if not self._is_local_request(found):
            to_do = "answer a prompt, or another machine's request"
            await store.read(lambda node: require_person(node, caller, to_do))
        if not found.is_ours:
            held, person = found.approval, f"{user_name()}@{found.own_name}"
            raise Refused(
                f"{held.node} does not let {person} {held.right} for {held.target}.",
                f"Answer it there, or run there: relayd policy add allow --op {held.right} "
                f"--team {held.team} --from {person}",
            )
        return found

    def _refuse_settled(self, prefix: str) -> None:
        here = {id: each.outcome for id, each in self._local.settled.items()}
        for settled in (here, *(shared.settled for shared in self._sharing.lists.values())):
            for id, outcome in settled.items():
                if prefix and id.startswith(prefix):
                    raise already_settled(prefix, outcome)


def _has_other_members(node: Node) -> bool:
    return any(team.members.keys() - {node.me} for team in all_teams(node))


def _named(found: list[_ListedApproval], node: Node) -> list[_ListedApproval]:
    """Names are this node's own. The first to list an id keeps it, and this node is first."""
    listed: dict[str, _ListedApproval] = {}
    for each in found:
        try:
            team = team_by_id(node, each.where[0])
        except NotFound:
            continue
        name = team.node_name(each.where[1])
        label = Seats(team).label(each.approval.target, each.where[1])
        renamed_to = "" if label == each.approval.target else label
        held = msgspec.structs.replace(
            each.approval, team=team.name, node=name, renamed_to=renamed_to
        )
        listed.setdefault(held.id, each._replace(approval=held, own_name=team.node_name(node.me)))
    return sorted(listed.values(), key=lambda each: each.approval.since)


def _why_missing(prefix: str, reachable: dict[bytes, set[bytes]], node: Node) -> RelaydError:
    old = {
        team_by_id(node, team).node_name(key)
        for team, reports in read_node_reports(node.home).items()
        for key, report in reports.items()
        if key in reachable.get(team, ()) and report.version.startswith("0.1.")
    }
    away = {
        team.node_name(key)
        for team in all_teams(node)
        for key in team.members.keys() - reachable.get(team.id, set()) - {node.me}
    }
    if away and not old:
        return NotFound(
            f"No request {prefix!r} is known here. Out of contact: {join_words(sorted(away))}.",
            "If it waits there, try again once `relayd status` shows contact. Otherwise it has "
            "been answered or has expired.",
        )
    if not old:
        return not_waiting(prefix)
    which = " and ".join(f"{name} needs upgrading" for name in sorted(old))
    return NotFound(
        f"No request {prefix!r} is known here, and {which} to be answered from another machine.",
        "If it waits there, answer it there. `relayd approvals` shows those that are known.",
    )
