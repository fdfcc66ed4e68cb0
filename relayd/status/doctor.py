"""This module runs the node's part of `doctor`. It creates, upgrades and fixes nothing."""

import os
import stat
from collections.abc import Callable
from contextlib import closing, suppress

import msgspec

from relayd.access.policy_file import read_rules
from relayd.broker.broker_status import broker_problems
from relayd.common import config, notify
from relayd.common.home import Home
from relayd.common.text import one_line, pluralize
from relayd.control.definitions import definitions, list_definitions
from relayd.control.owner_environment import owner_environment
from relayd.daemon import service
from relayd.daemon.record import running_daemon
from relayd.maintenance import backups
from relayd.rooms.settings import idle_stop
from relayd.seats import bindings
from relayd.seats.recognition import WORKER, harness_by_program
from relayd.seats.unseated import unseated_agents
from relayd.status import problems
from relayd.status.fleet import status
from relayd.status.model import Problem
from relayd.status.single_points import link_settings
from relayd.store.node import STORE_VERSION, Node
from relayd.tasks.resting_workers import patience_s
from relayd.tasks.worktree_setup import worktree_settings
from relayd.terminals.custom import TerminalCommands
from relayd.terminals.tmux_server import describe_tmux
from relayd.wake.gate import screen_rules
from relayd.wake.settings import strict_settings
from relayd_auth.errors import BadInput, RelaydError
from relayd_auth.keys import SigningKey
from relayd_sync.storage.database import HOW_TO_RESTORE, Database, explain
from relayd_sync.util.sockets import connect_unix

_CONFIG_READERS: tuple[Callable[[Home], object], ...] = (
    backups.settings,
    harness_by_program,
    strict_settings,
    idle_stop,
    link_settings,
    patience_s,
    worktree_settings,
    screen_rules,
    definitions,
    read_rules,
    lambda home: config.section(home, "terminal", dict[str, TerminalCommands]),
    lambda home: config.section(home, "notify", notify.NotifySettings),
)


class CheckResult(msgspec.Struct):
    area: str
    summary: str = ""
    faults: list[Problem] = []
    notes: list[str] = []  # worth knowing, and no fault


def run_check(area: str, look: Callable[[], list[CheckResult]]) -> list[CheckResult]:
    """What stops one check is its finding, and stops no other."""
    try:
        return look()
    except Exception as error:
        if (explained := explain(error)) is None:
            raise
        return [CheckResult(area, faults=[Problem(explained.cause, explained.next_step)])]


def check_node(home: Home) -> list[CheckResult]:
    return [
        *run_check("config", lambda: [_config(home)]),
        *run_check("service", lambda: [_service(home)]),
        *run_check("tmux", lambda: [CheckResult("tmux", describe_tmux())]),
        *run_check("spawn", lambda: _spawn_checks(home)),
        *run_check("store", lambda: _store_checks(home)),
    ]


def _config(home: Home) -> CheckResult:
    check = CheckResult("config", home.config if os.path.exists(home.config) else "the defaults")
    for read in _CONFIG_READERS:
        try:
            read(home)
        except RelaydError as error:
            if (fault := Problem(error.cause, error.next_step)) not in check.faults:
                check.faults.append(fault)
    return check


def _spawn_checks(home: Home) -> list[CheckResult]:
    """A missing agent is no fault, since mail needs none."""
    owners = owner_environment(home)
    try:
        defined = list_definitions(home, owners.variables)
    except RelaydError:  # The config's check reports it.
        return []
    found = [each.name for each in defined if each.installed]
    missing = [each.name for each in defined if not each.installed]
    summary = f"the daemon can start {', '.join(found) or 'no agent'}"
    summary += f"; not found: {', '.join(missing)} (see `relayd agents`)" * bool(missing)
    return [CheckResult("spawn", summary, notes=[owners.warning] if owners.warning else [])]


def _service(home: Home) -> CheckResult:
    found = service.status(home)
    if not found.installed:
        return CheckResult("service", "none; `relayd service install` keeps the daemon running")
    check = CheckResult("service", f"{found.name}, under {found.manager}", notes=found.warnings)
    if not found.running:
        what = "The service is installed, but does not run the daemon."
        check.faults.append(Problem(what, "Run `relayd service install`."))
    return check


def _store_checks(home: Home) -> list[CheckResult]:
    lost = [path for path in (home.key, home.store) if not os.path.exists(path)]
    if len(lost) == 2:
        raise RelaydError(
            f"There is no node in {home.path}.",
            "Run `relayd team create NAME`, or `relayd peer add HOST` to join a team.",
        )
    if lost:
        raise RelaydError(f"{lost[0]} is missing.", HOW_TO_RESTORE)
    with closing(Node(Database(home.store), SigningKey.load(home.key), home)) as node:
        node.db.run("PRAGMA query_only=ON")
        return [_store(node), *run_check("status", lambda: _fleet(node))]


def _store(node: Node) -> CheckResult:
    home, version = node.home, node.db.value("PRAGMA user_version")
    if (said := node.db.value("PRAGMA quick_check(1)") if version else "it is empty") != "ok":
        raise RelaydError(f"The store is damaged: {one_line(said)}.", HOW_TO_RESTORE)
    if version != STORE_VERSION:
        raise RelaydError(
            f"The store is version {version}, and this relayd uses version {STORE_VERSION}.",
            "Run `relayd up`." if version < STORE_VERSION else "Upgrade relayd.",
        )
    check = CheckResult("store", f"{pluralize(node.last_pos(), 'event')} in {home.path}")
    if stat.S_IMODE(os.stat(home.path).st_mode) & 0o077:
        what = f"Other users may look into {home.path}, which holds the node's key and mail."
        check.faults.append(Problem(what, "Close it with `chmod 700`."))
    return check


def _fleet(node: Node) -> list[CheckResult]:
    fleet = status(node)
    up = sum(link.state == "up" for link in fleet.links)
    bound = [s for team in fleet.teams for s in team.seats if s.state in ("here", "broken")]
    checks = [
        _daemon(node, shared=any(len(team.nodes) > 1 for team in fleet.teams)),
        CheckResult(
            "links",
            f"{up} of {len(fleet.links)} up" if fleet.links else "none",
            list(problems.link_problems(fleet.links)),
            [
                f"{link.peer} is away"
                + (f": {link.error}" if link.error else "")
                + (f" If this lasts: {link.next_step}" if link.next_step else "")
                for link in fleet.links
                if link.state == "away"
            ]
            + [f"{each.team}: {each.what} {each.fix}" for each in fleet.advice],
        ),
        CheckResult(
            "seats",
            f"{len(bound)} with a running agent",
            list(problems.seat_problems(fleet.teams)),
            [f"{s.name}, route {s.route}: {s.reason}" for s in bound if s.state == "here"],
        ),
    ]
    for each in fleet.brokers:
        summary = f"{', '.join(each.urls)} for {each.team}: {each.state}"
        checks.append(CheckResult("broker", summary, list(broker_problems([each]))))
    with suppress(BadInput):  # The check of config.toml reports this.
        checks += _unseated(node)
    told = [fault for check in checks for fault in check.faults]
    told += [*problems.config_problems(node.home), *_config(node.home).faults]
    rest = [problem for problem in fleet.problems if problem not in told]
    return [*checks, CheckResult("status", pluralize(len(fleet.teams), "team"), rest)]


def _unseated(node: Node) -> list[CheckResult]:
    agents = unseated_agents(node)
    check = CheckResult("agents", f"{len(agents)} running with no seat")
    for agent in agents:
        what = one_line(
            f"{agent.harness}, process {agent.pid} in {agent.folder}, has no seat. {agent.reason}"
        )
        if agent.is_fault:
            check.faults.append(Problem(what, agent.next_step))
        else:
            check.notes.append(f"{what} {agent.next_step}")
    return [check] if agents else []


def _daemon(node: Node, *, shared: bool) -> CheckResult:
    daemon = running_daemon(node.home)
    agents = (b for b in bindings.active(node) if b.harness != WORKER)
    needed = shared or any(binding.process.liveness() != "dead" for binding in agents)
    summary = f"version {daemon.version}, pid {daemon.pid}" if daemon else "down"
    check = CheckResult("daemon", summary, list(problems.daemon_problems(daemon, needed=needed)))
    if daemon:
        try:
            connect_unix(node.home.api_socket).close()
        except OSError as error:
            what = f"The daemon runs, but {node.home.api_socket} fails: {error.strerror}."
            check.faults.append(Problem(what, "Run `relayd down`, then `relayd up`."))
    return check
