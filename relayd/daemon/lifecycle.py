"""Starting, replacing and stopping the daemon, through its service if it has one."""

from contextlib import suppress
from pathlib import Path

import relayd
from relayd.daemon.managers.base import Manager, ManagerError
from relayd.daemon.managers.installed import follow_upgrade, installed_service
from relayd.daemon.process import OFF, STARTING_S, end_daemon, launch, settled_daemon, wait_until
from relayd.daemon.record import FAILURE_FILE, Options, Record, running_daemon
from relayd.home import Home
from relayd.locks import locked
from relayd.node import Node
from relayd_auth.errors import BadInput, RelaydError
from relayd_sync.sockets import parse_address


def chosen_options(node: Node, listen: str | None, http: str | None) -> Options:
    """The remembered options, with these changes."""
    remembered = node.setting("daemon", Options, Options())
    listen = remembered.listen if listen is None else None if listen == OFF else listen
    http = remembered.http if http is None else None if http == OFF else http
    if listen is not None:
        parse_address(listen)
    if http is not None and not _is_loopback(parse_address(http)[0]):
        raise BadInput(
            f"--http serves only on loopback, and {http} is not.",
            "Use 127.0.0.1:PORT, and reach it from elsewhere with `ssh -L`.",
        )
    return Options(listen, http)


def _is_loopback(host: str) -> bool:
    import ipaddress

    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def start(node: Node, listen: str | None = None, http: str | None = None) -> tuple[Record, bool]:
    """Return the serving daemon, and whether it had to be started."""
    home, options = node.home, chosen_options(node, listen, http)
    with locked(home / "up.lock"):
        running = settled_daemon(home)
        if running and (running.version, running.options) == (relayd.__version__, options):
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
    running = settled_daemon(home)
    if service := installed_service(home):
        with suppress(ManagerError):  # a signal does as well, since a clean exit is not restarted
            service.stop()
    return end_daemon(home) or running is not None


def _launch(node: Node, options: Options) -> Record:
    if service := installed_service(node.home):
        with suppress(ManagerError):  # mail must move even so; `up` says that it is outside
            return _launch_service(node, service, options)
    return launch(node.home, options)


def _launch_service(node: Node, service: Manager, options: Options) -> Record:
    home, remembered = node.home, chosen_options(node, None, None)
    failure = Path(home / FAILURE_FILE)
    failure.unlink(missing_ok=True)
    follow_upgrade(service, home)
    node.set_setting("daemon", options)  # the service passes none
    try:
        service.start()
        wait_until(lambda: bool(running_daemon(home)) or failure.exists(), STARTING_S)
        if running := running_daemon(home):
            return running
        service.stop()
        why = failure.read_text() if failure.exists() else f"see {service.kind}'s log of it."
        raise RelaydError(f"The service {service.name} did not start: {why}")
    except RelaydError:
        node.set_setting("daemon", remembered)
        raise
