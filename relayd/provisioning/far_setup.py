"""This module makes this machine a working server, for the `peer add` of another."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import msgspec

from relayd.access import policy_file
from relayd.common.text import join_words
from relayd.control.definitions import list_definitions
from relayd.control.owner_environment import owner_environment
from relayd.daemon import lifecycle, service, service_record
from relayd.harness_api.setup import ANSWER_PROMPTS
from relayd.provisioning import far_project
from relayd.provisioning.far_project import ProjectSeed
from relayd.setup.manifest import read_manifest
from relayd.setup.operations import run_setup
from relayd.setup.plan import plan_setup
from relayd.setup.targets import SetupTarget, all_targets, all_titles, detected_targets
from relayd.store.node import Node
from relayd.teams.directory import add_project, projects
from relayd.terminals.tmux_server import require_tmux
from relayd_auth.errors import RelaydError
from relayd_auth.policy import ANY, OWNER_OPERATIONS, AccessRequest, PolicyRule


class MachineOwner(msgspec.Struct):
    user: str
    node: bytes
    node_name: str


class ProvisionRequest(msgspec.Struct, tag="provision", kw_only=True):
    team: bytes
    team_name: str
    setup: bool = False
    project: str | None = None
    seed: ProjectSeed | None = None
    owner: MachineOwner | None = None
    apply: bool = False  # Without this, the request is only checked.


class ProvisionReport(msgspec.Struct):
    done: list[str] = []
    warnings: list[str] = []
    takes_code: bool = False


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def provision(node: Node, request: ProvisionRequest) -> ProvisionReport:
    """A failure changes nothing. A service that cannot run is only a warning."""
    owners, report = owner_environment(node.home), ProvisionReport()
    os.environ["PATH"] = owners.variables["PATH"]
    # A command over SSH lacks the dotfiles' exports, which say where agents and their settings are.
    with _environment(owners.variables):
        root = request.project and far_project.check_folder(node, request.team, request.project)
        targets = _targets(node, request)
        plan_setup(node.home, targets)
        if request.owner:
            policy_file.read_rules(node.home)
        agents = [each.name for each in list_definitions(node.home, os.environ) if each.installed]
        if not request.apply:
            return ProvisionReport(takes_code=bool(root and far_project.takes_code(root)))
        with ExitStack() as undo:
            if root:
                _name_project(node, request, root, undo, report)
            if request.owner:
                _grant(node, request, request.owner, undo, report)
            _connect_agents(node, request, targets, report)  # This undoes itself, so it is last.
            undo.pop_all()
    if request.setup:
        _check_spawning(agents, report)
        _install_service(node, report)
    if owners.warning:
        report.warnings.append(f"There, {owners.warning}.")
    return report


def _targets(node: Node, request: ProvisionRequest) -> list[SetupTarget]:
    """An owner also gets the prompts of agents that were set up before."""
    if request.setup:
        return detected_targets()
    known = {file.harness for file in read_manifest(node.home).files.values() if request.owner}
    return [t for t in all_targets().values() if t.name in known and t.setup.answers_prompts]


def _name_project(
    node: Node, request: ProvisionRequest, root: str, undo: ExitStack, report: ProvisionReport
) -> None:
    try:
        made = far_project.prepare_folder(root, request.seed, undo)
    except OSError as error:
        raise RelaydError(
            f"{root} cannot be made: {error.strerror}.", "Fix that, or name another with --project."
        ) from None
    if root not in projects(node):
        undo.callback(_forget_project, node, root)
    add_project(node, request.team, root)
    report.done.append(f"The project is {root}{f', {made}' if made else ''}.")
    if request.seed and not shutil.which("git"):
        report.warnings.append("Git is not installed there, so no code can reach it.")


def _forget_project(node: Node, root: str) -> None:
    with node.transaction():
        node.db.run("DELETE FROM projects WHERE root = ?", os.fsencode(root))


def _grant(
    node: Node,
    request: ProvisionRequest,
    owner: MachineOwner,
    undo: ExitStack,
    report: ProvisionReport,
) -> None:
    address, rules = f"{owner.user}@{owner.node_name}", policy_file.read_rules(node.home)
    team, key = request.team.hex(), owner.node.hex()
    for op in (ANY, *OWNER_OPERATIONS):
        rule = PolicyRule("allow", AccessRequest(op, team, owner.user, key, ANY))
        if rule not in rules:
            policy_file.change_rules(node.home, [], rule, (request.team_name, address))
            undo.callback(policy_file.change_rules, node.home, [rule])
    report.done.append(f"{address} is its owner.")
    if any(
        rule.effect != "allow"
        and not rule.has_expired(node.now())
        and rule.matches(AccessRequest(rule.pattern.op, team, owner.user, key, rule.pattern.target))
        for rule in rules
    ):
        report.warnings.append(
            f"An ask or deny rule still applies to {address}; see `relayd policy list` there."
        )


def _connect_agents(
    node: Node, request: ProvisionRequest, targets: list[SetupTarget], report: ProvisionReport
) -> None:
    if not targets:
        if request.setup:
            report.warnings.append(
                f"None of {all_titles()} was found there. Install one, and run this again."
            )
        elif request.owner and not read_manifest(node.home).files:
            report.warnings.append("Its agents' prompts reach you only once you add --setup.")
        return
    prompts = bool(request.owner) and any(target.setup.answers_prompts for target in targets)
    names = [target.name for target in targets]
    result = run_setup(node.home, "apply", names, {ANSWER_PROMPTS.name: prompts or None})
    report.done.append(f"Connected: {join_words([target.title for target in targets])}.")
    report.warnings += result.advice


def _check_spawning(agents: list[str], report: ProvisionReport) -> None:
    try:
        require_tmux()
    except RelaydError as error:
        report.warnings.append(f"`spawn` cannot work there yet. {error.cause} {error.next_step}")
    else:
        if agents:
            report.done.append(f"`spawn` can start {join_words(agents)}.")


def _install_service(node: Node, report: ProvisionReport) -> None:
    home = node.home
    installed = service_record.installed_service(home)
    manager = installed or service_record.available_manager(home)
    try:
        if manager is None:
            raise RelaydError("It has no service manager.")
        manager.require_reachable()
        # A service that ends at logout would be worse than the daemon that runs now.
        manager.outlive_logins()
        service.install(node)
    except RelaydError as error:
        if not installed and service_record.installed_service(home):
            service.uninstall(home)
        lifecycle.start(node)
        what = "Its service cannot be relied on" if installed else "No service can run there"
        report.warnings.append(
            f"{what}, so its daemon will not return after a reboot until you run "
            f"this again, or `relayd up` there.\n{error.cause}\n{error.next_step}".strip()
        )
    else:
        report.done.append(f"Its daemon runs as a {manager.kind} service.")
