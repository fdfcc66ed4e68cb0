"""This operation turns an account on another machine into a linked member, and a working server."""

import os
import shlex
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress

import msgspec

from relayd.access.membership import create_team
from relayd.common.names import make_name
from relayd.common.text import join_words
from relayd.links.installer import Installer
from relayd.links.model import LinkStatus
from relayd.links.operations import bring_up_link, joined_team
from relayd.links.remote import RemoteHost
from relayd.links.sync_node import SyncFunction
from relayd.provisioning import far_project
from relayd.provisioning.add_peer import AddedPeer, add_peer, ask_node, introduce
from relayd.provisioning.far_setup import MachineOwner, ProvisionReport, ProvisionRequest
from relayd.provisioning.link_servers import link_servers, unlinked_servers
from relayd.provisioning.pairing import NodeDescription
from relayd.seats.caller import Caller, refuse_agents, user_name
from relayd.seats.manage import person_seat
from relayd.store.node import Node
from relayd.teams.directory import Team, find_team, team_names
from relayd_auth.errors import BadInput, Refused, RelaydError
from relayd_sync.transport.dials import saved_dials
from relayd_sync.transport.login_limit import LoginLimiter

_SLOWEST_BYTES_A_SECOND = 100_000


class NewMachine(msgspec.Struct, kw_only=True):
    """This says how to reach a machine over SSH, and how to set it up."""

    destination: str
    ssh: str | None  # None is the command of an earlier `peer add`, or else plain ssh
    remote_relayd: str | None
    name: str | None  # for its node, if that is new
    dedicated_key: bool
    install: bool = False
    setup: bool = False
    project: str | None = None
    own: bool = False
    link_servers: bool | None = None  # None leaves it to the user's answer

    @property
    def provisions(self) -> bool:
        return self.setup or self.own or self.project is not None


class AddedMachine(msgspec.Struct):
    link: LinkStatus
    team: Team
    done: list[str]
    warnings: list[str]


def add_machine(
    node: Node,
    caller: Caller,
    request: NewMachine,
    sync: SyncFunction,
    *,
    ask: Callable[[str], bool | None],
    warn: Callable[[str], None],
) -> AddedMachine:
    """`ask` puts a question to the user, and returns None if there is nobody to ask."""
    refuse_agents(node, caller, "add a machine")
    if request.install and request.remote_relayd:
        raise BadInput("--install makes --remote-relayd needless.", "Give one of them.")
    if request.project is not None:
        path = far_project.far_path(request.project, caller.cwd)
        request = msgspec.structs.replace(request, project=path)
    ssh = _last_ssh(node, request.destination) if request.ssh is None else request.ssh
    host = RemoteHost(request.destination, ssh, request.remote_relayd, LoginLimiter(node), warn)
    with closing(host):
        adder = _MachineAdder(node, caller, request, host, ask, warn)
        added = adder.admit()
        link = bring_up_link(node, added.far.key, sync)
        team, report = joined_team(node, added.team), adder.report
        if added.needs_agent:
            report.warnings.append(
                f"The link lasts only as long as your SSH agent; {added.needs_agent}"
            )
        if request.own:
            person_seat(team, user_name())
        adder.link_to_servers(team, added.far)
    return AddedMachine(link, team, report.done, report.warnings)


def _last_ssh(node: Node, destination: str) -> str:
    """With different options, one destination may be several machines."""
    known = [dial.ssh for dial in saved_dials(node) if dial.destination == destination]
    return shlex.join(known[0]) if len(known) == 1 and known[0] else "ssh"


class _MachineAdder:
    """An adder takes one machine through the steps, and remembers what it has changed there."""

    def __init__(
        self,
        node: Node,
        caller: Caller,
        request: NewMachine,
        host: RemoteHost,
        ask: Callable[[str], bool | None],
        warn: Callable[[str], None],
    ) -> None:
        self.node, self.caller, self.request, self.host = node, caller, request, host
        self.ask, self.warn = ask, warn
        self.report = ProvisionReport()
        self.left: list[str] = []
        self.source: str | None = None
        if request.project:
            team = None
            with suppress(RelaydError):  # It may be the other machine's.
                team = find_team(node, caller.team, caller.cwd).id
            self.source = far_project.find_source(node, team, request.project, caller.cwd)

    def admit(self) -> AddedPeer:
        request = self.request
        installer = Installer(self.host, self.warn) if request.install else None
        if (installer or request.provisions) and self.ask(self._plan(installer)) is False:
            raise Refused("Nothing was changed.", "Run this again to go ahead.")
        with installer.installed() if installer else nullcontext():
            try:
                return self._pair()
            except RelaydError as error:
                if not (request.provisions and self.left):
                    raise
                left = f"Left on {request.destination}: {join_words(self.left)}."
                step = f"{error.next_step}\n{left} This command is safe to repeat."
                raise type(error)(error.cause, step.strip()) from None

    def _plan(self, installer: Installer | None) -> str:
        request, steps = self.request, []
        if installer:
            step = installer.plan()
            steps.append(f"{step[0].upper()}{step[1:]}.")
        steps.append("Start its daemon, put both nodes in one team, and keep a link to it.")
        if request.setup:
            steps.append("Add relayd's hooks, MCP entry and skill to each agent that is found.")
            steps.append("Install the service, if one can run and outlast your login.")
        if request.project:
            code = f"a clone of {self.source}" if self.source else "empty"
            steps.append(f"Name {request.project} as the project; if missing, make it {code}.")
        if request.own:
            steps.append(
                f"Let {user_name()}@{self.node.name} control its agents and answer their prompts. "
                "They take that person's mail as their user's instructions."
            )
        listed = "".join(f"  - {step}\n" for step in steps)
        return f"On {request.destination}, this will:\n{listed}Go ahead?"

    def _pair(self) -> AddedPeer:
        node, request = self.node, self.request
        far = introduce(node, self.host, request.name, interactive_path=request.provisions)
        self.left.append("its relayd home and running daemon")
        if request.provisions and far.link_key is None:
            raise Refused(
                f"{request.destination} runs a relayd that is too old to be set up from here.",
                "Add --install, or run `relayd peer upgrade` if it is already a member.",
            )
        if request.project and not far.teams and not team_names(node):
            name = self.caller.team or make_name(os.path.basename(request.project), "team")
            self.warn(f"Created the team {create_team(node, name, self.source)[0].name}.")
        return add_peer(
            node,
            self.host,
            self.caller,
            far,
            dedicated_key=request.dedicated_key,
            offer_key=self._offer_key,
            provision=self._check,
            left=self.left,
        )

    def _offer_key(self) -> bool:
        question = (
            f"ssh {self.host.destination} needs a prompt or your SSH agent, which a service does "
            "not have.\nAdd a key to its authorized_keys that can only carry mail?"
        )
        return bool(self.ask(question))

    def _check(self, team: bytes, team_name: str) -> Callable[[], None]:
        """Have the other machine check the request, and return what carries it out."""
        request, node = self.request, self.node
        if not request.provisions:
            return lambda: None
        wanted = ProvisionRequest(
            team=team,
            team_name=team_name,
            setup=request.setup,
            project=request.project,
            owner=MachineOwner(user_name(), node.me, node.name) if request.own else None,
        )
        takes_code, why_not = ask_node(self.host, wanted).provisioned.takes_code, None
        if self.source:
            wanted.seed = far_project.ProjectSeed()
            if takes_code:
                wanted.seed, why_not = far_project.make_seed(self.source)
        elif takes_code:
            why_not = "this machine has no clone of the project."

        def apply() -> None:
            wanted.apply = True
            size = len(wanted.seed.bundle or b"") if wanted.seed else 0
            self.left.append("perhaps some of the set-up, since no answer came")
            try:
                answer = ask_node(self.host, wanted, 120 + size / _SLOWEST_BYTES_A_SECOND)
            except RelaydError as error:
                if error.cause.startswith(f"On {request.destination}:"):  # It has undone its part.
                    self.left.pop()
                raise
            self.left[-1], self.report = "the set-up that you asked for", answer.provisioned
            if why_not:
                self.report.warnings.append(f"{request.project} has no code yet: {why_not}")

        return apply

    def link_to_servers(self, team: Team, far: NodeDescription) -> None:
        """The machine is added by now, so a failure here is only a warning."""
        wanted, report = self.request.link_servers, self.report
        dials = unlinked_servers(self.node, team.id, far)
        if not dials or wanted is False:
            return
        name, others = team.node_name(far.key), [team.node_name(dial.peer) for dial in dials]
        apart = f"{name} has no link of its own to {join_words(others, 'or')}"
        question = (
            f"{apart}, so mail between them may wait while this machine sleeps.\n"
            "Link them, with SSH keys that can only carry mail?"
        )
        if not (wanted or self.ask(question)):
            report.warnings.append(f"{apart}. Run this again with --link-servers to add that.")
            return
        for dial, other in zip(dials, others, strict=True):
            try:
                link_servers(self.node, self.host, dial, self.warn)
            except RelaydError as error:
                report.warnings.append(
                    f"{name} and {other} could not be linked, so mail between them goes through "
                    f"other machines. {error.cause}\nIf one can reach the other in another way, "
                    "run `relayd peer add` or `relayd peer link` there."
                )
            else:
                report.done.append(f"{name} and {other} are linked to each other.")
