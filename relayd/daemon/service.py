"""Installing, removing and describing the service that keeps a home's daemon running."""

import os

import msgspec

import relayd
from relayd.daemon import lifecycle
from relayd.daemon.managers import installed
from relayd.daemon.managers.base import ManagerError
from relayd.daemon.record import running_daemon
from relayd.home import Home
from relayd.node import Node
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
    manager = installed.installed_service(home) or installed.available_manager(home)
    if manager is None:
        raise RelaydError(
            "This machine has neither systemctl nor launchctl on PATH.",
            "Use `relayd up`, or have your own supervisor run `relayd daemon`.",
        )
    if os.path.lexists(manager.file) and not manager.owns_file():
        raise Refused(f"{manager.file} was not written by relayd.", "Move it away, and try again.")
    manager.require_reachable()
    folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
    search_path = os.pathsep.join(folders)
    wanted = installed.definition(manager, home, search_path)
    unchanged = manager.owns_file() and manager.file.read_bytes() == wanted
    installed.define(manager, home, search_path)
    if not (unchanged and status(home).running):
        lifecycle.stop(home)
    lifecycle.start(node)
    if not (found := status(home)).running:
        raise RelaydError(f"{manager.kind} did not start {manager.name}.", *found.warnings[:1])
    return found


def uninstall(home: Home) -> bool:
    """Return whether there was a service. A daemon that is not the service's is left running."""
    manager = installed.installed_service(home)
    if manager:
        manager.stop()
        manager.remove()
    installed.note_file(home).unlink(missing_ok=True)
    return manager is not None


def status(home: Home) -> ServiceStatus:
    manager = installed.installed_service(home)
    if manager is None:
        return ServiceStatus(installed=False)
    found = ServiceStatus(True, manager=manager.kind, name=manager.name, file=str(manager.file))
    daemon = running_daemon(home)
    try:
        manager.require_reachable()
        found.running = daemon is not None and daemon.pid == manager.pid()
    except ManagerError as error:
        found.warnings.append(f"{error.cause}\n{error.next_step}")
    if daemon and found.running:
        found.pid = daemon.pid
        if daemon.version != relayd.__version__:
            found.warnings.append(f"It runs version {daemon.version}; `relayd up` replaces it.")
    elif daemon:
        found.warnings.append(
            f"The daemon, pid {daemon.pid}, runs outside the service, so nothing restarts it. "
            "`relayd service install` takes it over."
        )
    found.warnings += manager.warnings()
    return found
