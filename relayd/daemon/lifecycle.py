"""This module starts, replaces and stops the daemon, through its service if it has one."""

from contextlib import suppress
from pathlib import Path

from relayd.common.home import Home
from relayd.common.locks import locked
from relayd.daemon.process import (
    OFF,
    STARTUP_TIMEOUT_S,
    launch,
    terminate_daemon,
    wait_for_startup,
)
from relayd.daemon.record import FAILURE_FILE, DaemonOptions, DaemonRecord, running_daemon
from relayd.daemon.service_record import installed_service, update_after_upgrade
from relayd.store.node import Node
from relayd.system.clock import wait_until
from relayd.system.services.base import ServiceManager, ServiceManagerError
from relayd_auth.errors import BadInput, RelaydError
from relayd_sync.util.sockets import parse_address


def resolve_options(node: Node, listen: str | None, http: str | None) -> DaemonOptions:
    """The remembered options, with these changes."""
    remembered = node.setting("daemon", DaemonOptions, DaemonOptions())
    listen = remembered.listen if listen is None else None if listen == OFF else listen
    http = remembered.http if http is None else None if http == OFF else http
    if listen is not None:
        parse_address(listen)
    if http is not None and not _is_loopback(parse_address(http)[0]):
        raise BadInput(
            f"--http serves only on loopback, and {http} is not.",
            "Use 127.0.0.1:PORT, and reach it from elsewhere with `ssh -L`.",
        )
    return DaemonOptions(listen, http)


def _is_loopback(host: str) -> bool:
    import ipaddress

    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def start(
    node: Node, listen: str | None = None, http: str | None = None
) -> tuple[DaemonRecord, bool]:
    """Return the serving daemon, and whether it had to be started."""
    home, options = node.home, resolve_options(node, listen, http)
    with locked(home / "up.lock"):
        running = wait_for_startup(home)
        if running and running.options == options and not running.outdated():
            return running, False
        stop(home)
        try:
            return _launch(node, options), True
        except RelaydError:
            if running and running.options != options:
                _launch(node, running.options)  # a mistyped port must not leave the node down
            raise


def stop(home: Home) -> bool:
    """Return whether a daemon was running."""
    running = wait_for_startup(home)
    if service := installed_service(home):
        with suppress(
            ServiceManagerError
        ):  # a signal does as well, since a clean exit is not restarted
            service.stop()
    return terminate_daemon(home) or running is not None


def _launch(node: Node, options: DaemonOptions) -> DaemonRecord:
    if service := installed_service(node.home):
        with suppress(ServiceManagerError):  # mail must move even so; `up` says that it is outside
            return _launch_service(node, service, options)
    return launch(node.home, options)


def _launch_service(node: Node, service: ServiceManager, options: DaemonOptions) -> DaemonRecord:
    home, remembered = node.home, resolve_options(node, None, None)
    failure = Path(home / FAILURE_FILE)
    failure.unlink(missing_ok=True)
    update_after_upgrade(service, home)
    node.set_setting("daemon", options)  # the service passes none
    try:
        service.start()
        wait_until(lambda: bool(running_daemon(home)) or failure.exists(), STARTUP_TIMEOUT_S)
        if running := running_daemon(home):
            return running
        service.stop()
        why = failure.read_text() if failure.exists() else f"see {service.kind}'s log of it."
        raise RelaydError(f"The service {service.name} did not start: {why}")
    except RelaydError:
        node.set_setting("daemon", remembered)
        raise
