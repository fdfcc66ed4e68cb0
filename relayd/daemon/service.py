"""This module installs, removes and describes the service that keeps a home's daemon running."""

import os

import msgspec

from relayd.common.home import Home
from relayd.daemon import lifecycle, service_record
from relayd.daemon.record import running_daemon
from relayd.store.node import Node
from relayd.system.services.base import ServiceManagerError
from relayd.system.services.managers import MANAGERS
from relayd_auth.errors import Refused, RelaydError


class ServiceStatus(msgspec.Struct):
    installed: bool
    running: bool = False  # the serving daemon is the service's own
    pid: int | None = None
    manager: str | None = None
    name: str | None = None
    file: str | None = None
    warnings: list[str] = []


def install(node: Node) -> ServiceStatus:
    """A daemon that already runs as this very service is left running."""
    home = node.home
    manager = service_record.installed_service(home) or service_record.available_manager(home)
    if manager is None:
        programs = " nor ".join(kind.program for kind in MANAGERS.values())
        raise RelaydError(
            f"This machine has neither {programs} on PATH.",
            "Use `relayd up`, or have your own supervisor run `relayd daemon`.",
        )
    if os.path.lexists(manager.file) and not manager.owns_file():
        raise Refused(f"{manager.file} was not written by relayd.", "Move it away, and try again.")
    manager.require_reachable()
    folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
    search_path = os.pathsep.join(folders)
    wanted = service_record.definition(manager, home, search_path)
    unchanged = manager.owns_file() and manager.file.read_bytes() == wanted
    service_record.write_definition(manager, home, search_path)
    if not (unchanged and status(home).running):
        lifecycle.stop(home)
    lifecycle.start(node)
    if not (found := status(home)).running:
        raise RelaydError(f"{manager.kind} did not start {manager.name}.", *found.warnings[:1])
    return found


def uninstall(home: Home) -> bool:
    """Return whether there was a service. A daemon that is not the service's is left running."""
    manager = service_record.installed_service(home)
    if manager:
        manager.stop()
        manager.remove()
    service_record.record_file(home).unlink(missing_ok=True)
    return manager is not None


def status(home: Home) -> ServiceStatus:
    manager = service_record.installed_service(home)
    if manager is None:
        return ServiceStatus(installed=False)
    found = ServiceStatus(True, manager=manager.kind, name=manager.name, file=str(manager.file))
    daemon = running_daemon(home)
    try:
        manager.require_reachable()
        found.running = daemon is not None and daemon.pid == manager.pid()
    except ServiceManagerError as error:
        found.warnings.append(f"{error.cause}\n{error.next_step}")
    if daemon and found.running:
        found.pid = daemon.pid
        if difference := daemon.outdated():
            found.warnings.append(f"{difference} `relayd up` replaces it.")
    elif daemon:
        found.warnings.append(
            f"The daemon, pid {daemon.pid}, runs outside the service, so nothing restarts it. "
            "`relayd service install` takes it over."
        )
    found.warnings += manager.warnings()
    return found
