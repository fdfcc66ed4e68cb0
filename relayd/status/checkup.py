"""The node's part of `doctor`. It creates, upgrades and mends nothing."""

import os
import stat
from collections.abc import Callable
from contextlib import closing

import msgspec

from relayd import config, notify
from relayd.control.definitions import definitions
from relayd.control.policy_file import read_rules
from relayd.daemon import service
from relayd.daemon.record import running_daemon
from relayd.home import Home
from relayd.node import STORE_VERSION, Node
from relayd.rooms.settings import idle_stop
from relayd.seats import bindings
from relayd.seats.harnesses import WORKER, harness_by_program
from relayd.status import problems
from relayd.status.fleet import status
from relayd.status.model import Problem
from relayd.text import counted, one_line
from relayd.upkeep import backups
from relayd.wake.gate import descriptions
from relayd.wake.settings import strict_settings
from relayd.wake.terminals.described import Commands
from relayd_auth.errors import RelaydError
from relayd_auth.keys import SigningKey
from relayd_sync.database import HOW_TO_RESTORE, Database, explain
from relayd_sync.sockets import connect_unix

_CONFIG_READERS: tuple[Callable[[Home], object], ...] = (
    backups.settings,
    harness_by_program,
    strict_settings,
    idle_stop,
    descriptions,
    definitions,
    read_rules,
    lambda home: config.section(home, "terminal", dict[str, Commands]),
    lambda home: config.section(home, "notify", notify.Settings),
)


class Check(msgspec.Struct):
    area: str
    summary: str = ""
    faults: list[Problem] = []
    notes: list[str] = []  # worth knowing, and no fault


def guarded(area: str, look: Callable[[], list[Check]]) -> list[Check]:
    """What stops one check is its finding, and stops no other."""
    try:
        return look()
    except Exception as error:
        if (explained := explain(error)) is None:
            raise
        return [Check(area, faults=[Problem(explained.cause, explained.next_step)])]


def check_node(home: Home) -> list[Check]:
    return [
        *guarded("config", lambda: [_config(home)]),
        *guarded("service", lambda: [_service(home)]),
        *guarded("store", lambda: _stored(home)),
    ]


def _config(home: Home) -> Check:
    check = Check("config", home.config if os.path.exists(home.config) else "the defaults")
    for read in _CONFIG_READERS:
        try:
            read(home)
        except RelaydError as error:
            if (fault := Problem(error.cause, error.next_step)) not in check.faults:
                check.faults.append(fault)
    return check


def _service(home: Home) -> Check:
    found = service.status(home)
    if not found.installed:
        return Check("service", "none; `relayd service install` keeps the daemon running")
    check = Check("service", f"{found.name}, under {found.manager}", notes=found.warnings)
    if not found.running:
        what = "The service is installed, but does not run the daemon."
        check.faults.append(Problem(what, "Run `relayd service install`."))
    return check


def _stored(home: Home) -> list[Check]:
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
        return [_store(node), *guarded("status", lambda: _fleet(node))]


def _store(node: Node) -> Check:
    home, version = node.home, node.db.value("PRAGMA user_version")
    if (said := node.db.value("PRAGMA quick_check(1)") if version else "it is empty") != "ok":
        raise RelaydError(f"The store is damaged: {one_line(said)}.", HOW_TO_RESTORE)
    if version != STORE_VERSION:
        raise RelaydError(
            f"The store is version {version}, and this relayd uses version {STORE_VERSION}.",
            "Run `relayd up`." if version < STORE_VERSION else "Upgrade relayd.",
        )
    check = Check("store", f"{counted(node.last_pos(), 'event')} in {home.path}")
    if stat.S_IMODE(os.stat(home.path).st_mode) & 0o077:
        what = f"Other users may look into {home.path}, which holds the node's key and mail."
        check.faults.append(Problem(what, "Close it with `chmod 700`."))
    return check


def _fleet(node: Node) -> list[Check]:
    fleet = status(node)
    up = sum(link.state == "up" for link in fleet.links)
    bound = [s for team in fleet.teams for s in team.seats if s.state in ("here", "broken")]
    checks = [
        _daemon(node, shared=any(len(team.nodes) > 1 for team in fleet.teams)),
        Check(
            "links",
            f"{up} of {len(fleet.links)} up" if fleet.links else "none",
            list(problems.link_problems(fleet.links)),
            [
                f"{link.peer} is away" + (f": {link.error}" if link.error else "")
                for link in fleet.links
                if link.state == "away"
            ],
        ),
        Check(
            "seats",
            f"{len(bound)} with a running agent",
            list(problems.seat_problems(fleet.teams)),
            [f"{s.name}, route {s.route}: {s.reason}" for s in bound if s.state == "here"],
        ),
    ]
    told = [fault for check in checks for fault in check.faults]
    told += problems.config_problems(node.home)
    rest = [problem for problem in fleet.problems if problem not in told]
    return [*checks, Check("status", counted(len(fleet.teams), "team"), rest)]


def _daemon(node: Node, *, shared: bool) -> Check:
    daemon = running_daemon(node.home)
    agents = (b for b in bindings.in_force(node) if b.harness != WORKER)
    needed = shared or any(binding.process.fate() != "dead" for binding in agents)
    summary = f"version {daemon.version}, pid {daemon.pid}" if daemon else "down"
    check = Check("daemon", summary, list(problems.daemon_problems(daemon, needed=needed)))
    if daemon:
        try:
            connect_unix(node.home.api_socket).close()
        except OSError as error:
            what = f"The daemon runs, but {node.home.api_socket} fails: {error.strerror}."
            check.faults.append(Problem(what, "Run `relayd down`, then `relayd up`."))
    return check
