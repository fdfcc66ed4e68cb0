"""This table holds the service managers, in the order in which they are looked for."""

from relayd.system.services.base import ServiceManager
from relayd.system.services.launchd import Launchd
from relayd.system.services.systemd import Systemd

MANAGERS: dict[str, type[ServiceManager]] = {Systemd.kind: Systemd, Launchd.kind: Launchd}
